from engine.project.schema import project_schema


def test_models_of_one_name_are_told_apart_without_their_module_paths():
    names = project_schema()["$defs"]
    assert {"ApiAuth", "HttpAuth"} <= names.keys()
    assert all(name.isalnum() for name in names)
