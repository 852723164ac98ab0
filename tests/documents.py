"""The smallest Office files and PDFs that their programs open."""

import io
import zipfile

OFFICE = "http://schemas.openxmlformats.org"
RELATIONS = f"{OFFICE}/officeDocument/2006/relationships"


def _relations(*targets):
    listed = (
        f'<Relationship Id="r{n}" Type="{RELATIONS}/{kind}" Target="{to}"/>' for n, (kind, to) in enumerate(targets)
    )
    return f'<Relationships xmlns="{OFFICE}/package/2006/relationships">{"".join(listed)}</Relationships>'


def _package(main, kind, parts):
    media = f"application/vnd.openxmlformats-officedocument.{kind}.main+xml"
    override = f'<Override PartName="/{main}" ContentType="{media}"/>'
    types = f'<Types xmlns="{OFFICE}/package/2006/content-types">{override}</Types>'
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as package:
        for name, xml in {
            "[Content_Types].xml": types,
            "_rels/.rels": _relations(("officeDocument", main)),
            **parts,
        }.items():
            package.writestr(name, xml)
    return file.getvalue()


def docx(text, comment=""):
    body = f"<body><p><r><t>{text}</t></r></p></body>"
    document = f'<document xmlns="{OFFICE}/wordprocessingml/2006/main">{body}</document>'
    notes = f'<comments xmlns:w="urn:w"><comment w:author="Legal"><p><r><t>{comment}</t></r></p></comment></comments>'
    parts = {"word/document.xml": document} | ({"word/comments.xml": notes} if comment else {})
    return _package("word/document.xml", "wordprocessingml.document", parts)


def xlsx(rows, attributes=""):
    def cell(value):
        return f'<c t="inlineStr"><is><t>{value}</t></is></c>' if isinstance(value, str) else f"<c><v>{value}</v></c>"

    names = f'xmlns="{OFFICE}/spreadsheetml/2006/main" xmlns:r="{RELATIONS}"'
    data = "".join(f"<row {attributes}>{''.join(map(cell, row))}</row>" for row in rows)
    parts = {
        "xl/workbook.xml": f'<workbook {names}><sheets><sheet name="Sales" sheetId="1" r:id="r0"/></sheets></workbook>',
        "xl/_rels/workbook.xml.rels": _relations(("worksheet", "worksheets/1.xml")),
        "xl/worksheets/1.xml": f"<worksheet {names}><sheetData>{data}</sheetData></worksheet>",
    }
    return _package("xl/workbook.xml", "spreadsheetml.sheet", parts)


def pptx(text):
    names = f'xmlns="{OFFICE}/presentationml/2006/main" xmlns:a="{OFFICE}/drawingml/2006/main" xmlns:r="{RELATIONS}"'
    shape = f"<sp><txBody><a:p><a:r><a:t>{text}</a:t></a:r></a:p></txBody></sp>"
    slides = '<sldIdLst><sldId id="256" r:id="r0"/></sldIdLst>'
    parts = {
        "ppt/presentation.xml": f"<presentation {names}>{slides}</presentation>",
        "ppt/_rels/presentation.xml.rels": _relations(("slide", "slide.xml")),
        "ppt/slide.xml": f"<sld {names}><cSld><spTree>{shape}</spTree></cSld></sld>",
    }
    return _package("ppt/presentation.xml", "presentationml.presentation", parts)


def pdf(*pages, locked=False):
    """A page of None has a drawing and no text."""
    font = "/Resources<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>"
    kids = " ".join(f"{3 + 2 * n} 0 R" for n in range(len(pages)))
    objects = ["<</Type/Catalog/Pages 2 0 R>>", f"<</Type/Pages/Count {len(pages)}/Kids[{kids}]>>"]
    for text in pages:
        content = f"BT /F 12 Tf 20 700 Td ({text}) Tj ET" if text else "10 10 90 90 re f"
        objects.append(f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]{font}/Contents {len(objects) + 2} 0 R>>")
        objects.append(f"<</Length {len(content)}>>stream\n{content}\nendstream")
    lock = f"/ID[<00><00>]/Encrypt<</Filter/Standard/V 1/R 2/P -4/O<{'11' * 32}>/U<{'22' * 32}>>>" if locked else ""
    body = "".join(f"{number} 0 obj\n{each}\nendobj\n" for number, each in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer<</Root 1 0 R{lock}>>\n%%EOF".encode()
