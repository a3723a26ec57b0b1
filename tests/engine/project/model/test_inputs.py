from engine.project.model.inputs import Input, bind_inputs


def test_a_fault_carries_the_name_of_its_input():
    inputs = {
        "Order.Lines": Input({"type": "array", "items": {"type": "integer"}}),
        "user": Input({"type": "string"}),
    }
    faults = bind_inputs(inputs, {"order.lines": [1, "x"]})[1]
    assert faults == ['Order.Lines[1]: "x" is not of type "integer"', "user: a value is required (of type string)"]
    assert [fault.input_name for fault in faults] == ["Order.Lines", "user"]
