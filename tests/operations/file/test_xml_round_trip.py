"""XML that is read and written again, whole, changed or in parts."""

import pytest
from lxml import etree

from operations.file.errors import FileFault
from operations.file.formats import Options
from tests.operations.file.formats import open_format

XSI = 'xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"'
DOCUMENTS = {
    "namespaces": '<s:E xmlns:s="urn:s" s:must="1"><s:B><o xmlns="urn:o" xml:lang="de"><id>1</id></o></s:B></s:E>',
    "no namespace inside one": '<a xmlns="urn:a"><b xmlns=""><c>1</c></b><d>2</d></a>',
    "a prefix in a value": f'<a {XSI} xmlns:t="urn:t"><b xsi:type="t:Big">1</b><c xsi:nil="true"/></a>',
    "one name in two namespaces": '<a xmlns:x="urn:x" n="1" x:n="2"><id>1</id><x:id>2</x:id></a>',
    "mixed text": "<p>a <b>bold <i>and</i> more</b> c<br/>d <b>e</b></p>",
    "turns": "<dict>\n  <k>a</k>\n  <v>1</v>\n  <k>b</k>\n  <v>2</v>\n</dict>",
    "comments": "<?style x?><!--top--><a><!--in--><b>x<!--mid-->y</b><?p q?></a><!--end-->",
    "white space": '<a><b> </b><c n="1"> </c><d><![CDATA[<€>]]></d></a>',
    "only text": '<a xmlns="urn:a">text</a>',
    "only null": f'<a {XSI} xsi:nil="true"/>',
}


def read(text, **options):
    format = open_format("xml", Options(**options))
    return format.parse(format.text_of(text.encode()))


def canonical(document):
    return etree.tostring(etree.fromstring(document).getroottree(), method="c14n").decode()


def written(content, **options):
    return canonical(b"".join(open_format("xml", Options(**options)).write(content)))


def tags(content):
    return [element.tag for element in etree.fromstring(written(content)).iter()]


@pytest.mark.parametrize("encoding", [None, "iso-8859-1"], ids=["copied", "built anew"])
@pytest.mark.parametrize("document", DOCUMENTS.values(), ids=DOCUMENTS)
def test_it_is_the_same_document(document, encoding):
    assert written(read(document), encoding=encoding) == canonical(document)


def test_lists_change_nothing():
    document = DOCUMENTS["namespaces"]
    assert written(read(document, lists=["B/o", "o/none", "id/none"])) == canonical(document)


@pytest.mark.parametrize(
    "change",
    [
        """script: '$doc["E"]["B"]["o"]["id"] = 2'""",
        "set: {doc.E.B.o.id: 2}",
        """script: 'o = $doc.E.B.o; o[0]["id"] = 2; $doc["E"]["B"]["o"] = o'""",
    ],
)
def test_a_change_over_an_approval_leaves_the_rest_as_it_was(workspace, change):
    steps = f"""
        - {{file: in.xml, save: doc}}
        - {change}
        - approval: Go on?
        - file: {{write: out.xml, content: "{{{{ doc }}}}"}}
    """
    run = workspace.run_steps(steps, files={"in.xml": DOCUMENTS["namespaces"]})
    assert workspace.store.approve(run.id).status == "success"
    expected = DOCUMENTS["namespaces"].replace(">1<", ">2<")
    assert canonical((workspace.project / "out.xml").read_bytes()) == canonical(expected)


def test_added_and_removed_items_go_on_taking_turns():
    data = read("<d><k>a</k><v>1</v><k>b</k><v>2</v><end/></d>")
    data["d"]["k"] += ["c", "d"]
    data["d"]["v"] += [3, 4]
    assert written(data) == "<d><k>a</k><v>1</v><k>b</k><v>2</v><k>c</k><v>3</v><k>d</k><v>4</v><end></end></d>"
    data["d"] |= {"k": "b", "v": 2, "new": "x"}
    assert written(data) == "<d><k>b</k><v>2</v><end></end><new>x</new></d>"


def test_each_item_of_a_changed_list_keeps_its_own_layout():
    data = read('<x:l xmlns:x="urn:x"><x:p>a<x:b>1</x:b></x:p><x:p><x:b>2</x:b>b</x:p><x:z>9</x:z></x:l>')
    data["l"]["p"] = [data["l"]["p"][1], "plain"]
    assert written(data) == '<x:l xmlns:x="urn:x"><x:p><x:b>2</x:b>b</x:p><x:p>plain</x:p><x:z>9</x:z></x:l>'


def test_changes_to_mixed_text():
    data = read("<p>a <b>bold</b> c</p>")
    data["p"]["b"] = "new"
    assert written(data) == "<p>a <b>new</b> c</p>"
    data["p"]["#text"] = "other"
    with pytest.raises(FileFault, match='"#text" of "p" has changed'):
        written(data)
    del data["p"]["b"]
    assert written(data) == "<p>other</p>"


def test_null_stays_nil_only_while_it_is_null():
    data = read(f'<a {XSI}><b>1</b><b xsi:nil="true"/></a>')
    data["a"]["b"] = [None, "2"]
    assert written(data) == f'<a {XSI}><b xsi:nil="true"></b><b>2</b></a>'


def test_a_part_written_as_the_root_keeps_its_namespace():
    assert tags({"o": read(DOCUMENTS["namespaces"])["E"]["B"]["o"]}) == ["{urn:o}o", "{urn:o}id"]


def test_a_whole_document_keeps_its_namespace_inside_another():
    inner = read('<o xmlns="urn:o"><id>1</id></o>')
    assert tags({"s:E": {"@xmlns:s": "urn:s", "s:B": inner}}) == ["{urn:s}E", "{urn:s}B", "{urn:o}o", "{urn:o}id"]


def test_a_part_joins_the_namespace_of_the_projects_own_document():
    data = read('<l xmlns="urn:o" xmlns:g="urn:g"><o><id>1</id><g:price>2</g:price></o></l>')
    part = data["l"]["o"]
    assert tags({"all": {"o": part}}) == ["all", "o", "id", "{urn:g}price"]
    assert tags({"all": {"@xmlns": "urn:n", "o": part}}) == ["{urn:n}all", "{urn:n}o", "{urn:n}id", "{urn:g}price"]
    data["l"]["@xmlns"] = ""
    assert tags(data) == ["l", "o", "id", "{urn:g}price"]
    data["l"]["@xmlns"] = "urn:n"
    assert tags(data) == ["{urn:n}l", "{urn:n}o", "{urn:n}id", "{urn:g}price"]
