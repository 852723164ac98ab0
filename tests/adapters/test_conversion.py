"""Documents become text in a real sandbox, and one that cannot is named with its cause."""

import asyncio

from retinue.adapters.conversion import convert, converter
from tests.documents import docx, pdf, pptx, xlsx

TABLE = "地区,销售额\n华东地区的第一季度,1200\n华北地区的第二季度,3400\n"
FILES = {
    "letter.docx": (docx("Dear 王芳", "Too warm"), "Dear 王芳\n\n## Comments\n\n- Legal: Too warm", None),
    "deck.PPTX": (pptx("Three risks"), "Three risks", None),
    "file": (xlsx([["Code", "Total"], ["007", 12], ["NA", 0.5]], 'hidden="1"'), "| 007 | 12 |\n| NA | 0.5 |", None),
    "contract.pdf": (pdf("Signed", None, "Sealed"), "Page 2\n\n(no text)\n\n## Page 3\n\nSealed", "scanned"),
    "scan.pdf": (pdf(None), "", "no text"),
    "locked.pdf": (pdf("Secret", locked=True), "", "encrypted"),
    "torn.xlsx": (xlsx([["a"]])[:300], "", "corrupt"),
    "bomb.docx": (None, "", "too large"),
    "excel.csv": (TABLE.encode("gbk") * 20, TABLE, None),
    "excel.txt": (TABLE.replace("\n", "\r\n").encode("utf-16"), TABLE, None),
    "export.xls": (b"<table><td>12</td></table>", "<td>12</td>", None),
    "build.log": (b"ok\n" * converter.CHARACTERS, "ok\n", "cut"),
    "stray.csv": (TABLE.encode() + b"\0", TABLE, None),
    "program.bin": (b"\x7fELF\0\0", "", None),
}


async def test_each_file_gives_its_text_or_the_reason_why_not(tmp_path):
    bomb = docx(" " * 129 * 2**20)
    found = await asyncio.gather(
        *(convert(name, data or bomb, tmp_path / name, []) for name, (data, *_) in FILES.items())
    )
    for (name, (_, text, fault)), converted in zip(FILES.items(), found, strict=True):
        assert (name, converted.fault, bool(converted.guessed)) == (name, fault, name == "excel.csv")
        assert text in converted.text if text else not converted.text, name


async def test_a_line_is_broken_before_the_file_tools_would_cut_it(tmp_path):
    words = "word " * 1000 + "x" * 5000
    lines = (await convert("one.json", words.encode(), tmp_path, [])).text.split("\n")
    assert ("".join(lines), max(map(len, lines)) < 2000) == (words, True)


async def test_a_converter_that_takes_too_long_is_stopped(tmp_path, monkeypatch):
    monkeypatch.setattr(converter, "SECONDS", 0)
    assert (await convert("letter.docx", docx("Hello"), tmp_path, [])).fault == "too slow"
