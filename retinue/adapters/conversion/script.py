"""Runs in the sandbox: reads a document on standard input, and prints a line of JSON and then its text.

Its arguments are the most bytes to unpack, the most characters to print, and the libraries' folders.
"""

import io
import json
import re
import sys
import zipfile
from xml.etree import ElementTree

HIDDEN = re.compile(rb'(<(?:\w+:)?(?:row|col|sheet) [^<>]*?)(?:hidden="(?:1|true)"|state="(?:hidden|veryHidden)")')
SHEETS = re.compile(r"xl/(workbook|worksheets/[^/]+)\.xml")
COMMENTS = re.compile(r"(word/comments|xl/comments\w*|xl/comments/\w+)\.xml")


class Unreadable(Exception):
    """Its argument is a `Fault` of `converter.py`."""


def pdf_text(data: bytes, limit: int) -> tuple[str, list[int]]:
    """The text, and the numbers of the pages that have only pictures."""
    import pypdfium2

    try:
        document = pypdfium2.PdfDocument(data)
    except pypdfium2.PdfiumError as error:
        locked = error.err_code in (pypdfium2.raw.FPDF_ERR_PASSWORD, pypdfium2.raw.FPDF_ERR_SECURITY)
        raise Unreadable("encrypted" if locked else "corrupt") from None
    pages, scanned, length = [], [], 0
    for number, page in enumerate(document, 1):
        # What is typed into a form is no part of the page until it is flattened and loaded again.
        if pypdfium2.raw.FPDFPage_Flatten(page, pypdfium2.raw.FLAT_NORMALDISPLAY) == pypdfium2.raw.FLATTEN_SUCCESS:
            page.close()
            page = document[number - 1]
        # PDFium puts these marks where a word is hyphenated at the end of a line.
        text = page.get_textpage().get_text_range().replace("\ufffe", "-\n").replace("\x02", "-\n").strip()
        if not text and next(page.get_objects(), None):
            scanned.append(number)
        pages.append(f"## Page {number}\n\n{text or '(no text)'}\n")
        page.close()
        if (length := length + len(text)) > limit:
            break
    return "\n".join(pages) if length else "", scanned


def office_text(data: bytes, unpacked: int) -> str:
    import anydoc

    before = after = ""
    if data.startswith(b"PK"):
        package = zipfile.ZipFile(io.BytesIO(data))
        if sum(each.file_size for each in package.filelist) > unpacked:
            raise Unreadable("too large")
        if shown := unhidden(package):
            data, before = shown, "(This includes rows, columns or sheets that the workbook hides.)\n\n"
        after = comments(package)
    try:
        return f"{before}{anydoc.to_markdown_bytes(data)}{after}"
    except anydoc.EncryptedError:
        raise Unreadable("encrypted") from None
    except anydoc.ResourceLimitError:
        raise Unreadable("too large") from None
    except anydoc.ConvertError:
        # Office wraps a file with a password in a container that shows no format.
        raise Unreadable("encrypted" if "EncryptedPackage".encode("utf-16-le") in data else "corrupt") from None


def unhidden(package: zipfile.ZipFile) -> bytes | None:
    """The workbook with nothing hidden, if anything is. anydoc would silently drop the rows that a filter hides."""
    sheets = {name: package.read(name) for name in package.namelist() if SHEETS.fullmatch(name)}
    if not any(b"idden" in xml and HIDDEN.search(xml) for xml in sheets.values()):
        return None
    with zipfile.ZipFile(file := io.BytesIO(), "w") as copy:
        for name in package.namelist():
            copy.writestr(name, HIDDEN.sub(rb"\1", sheets[name]) if name in sheets else package.read(name))
    return file.getvalue()


def comments(package: zipfile.ZipFile) -> str:
    """Word's comments and Excel's notes, which anydoc leaves out. Each has its author or its cell."""
    lines = []
    for name in filter(COMMENTS.fullmatch, package.namelist()):
        for comment in ElementTree.fromstring(package.read(name)).iterfind(".//{*}comment"):
            label = next((value for key, value in comment.items() if key.endswith(("}author", "ref"))), "")
            lines.append(f"- {label}: {''.join(each.text or '' for each in comment.iterfind('.//{*}t'))}\n")
    return f"\n## Comments\n\n{''.join(lines)}" if lines else ""


def main() -> None:
    unpacked, limit = map(int, sys.argv[1:3])
    sys.path += sys.argv[3:]
    data, text, scanned, fault = sys.stdin.buffer.read(), "", list[int](), None
    try:
        if b"%PDF-" in data[:1024] and not data.startswith(b"PK"):
            text, scanned = pdf_text(data, limit)
        else:
            text = office_text(data, unpacked)
    except Unreadable as error:
        fault = str(error)
    except MemoryError:
        fault = "too large"
    except ImportError:
        raise
    except Exception:
        fault = "corrupt"
    head = json.dumps({"fault": fault, "scanned": scanned[:1000]})
    sys.stdout.buffer.write(f"{head}\n{text[: limit + 1]}".encode(errors="replace"))


if __name__ == "__main__":
    main()
