"""The process that draws pages. A file that takes too much time or memory ends only this process.

It answers requests on its standard input, one at a time, until that is closed.
"""

import faulthandler
import io
import struct
import sys
from contextlib import closing, suppress

REQUEST = struct.Struct("<?qdQ")
"""Whether it is a PDF, the page or `COUNT`, the seconds allowed, and the length of the file."""
REPLY = struct.Struct("<Q")
"""The length of the picture, or of the count as text."""
COUNT = -1
MAX_MEMORY = 2**30
_LONGEST_SIDE = 2_200  # pixels


def _answer(data: bytes, is_pdf: bool, number: int) -> bytes:
    import pypdfium2
    from PIL import Image

    if is_pdf:
        with closing(pypdfium2.PdfDocument(data)) as document:
            if number == COUNT:
                return b"%d" % len(document)
            document.init_forms()  # or what was typed into a form would not be drawn
            page = document[number]
            with closing(page.render(scale=_LONGEST_SIDE / max(page.get_size()))) as bitmap:
                picture = bitmap.to_pil().convert("RGB")
    else:
        with Image.open(io.BytesIO(data), formats=["TIFF"]) as image:
            if number == COUNT:
                return b"%d" % getattr(image, "n_frames", 1)
            image.seek(number)
            picture = image.convert("L" if image.mode in ("1", "L") else "RGB")
            picture.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    picture.save(output := io.BytesIO(), "PNG", compress_level=1)
    return output.getvalue()


def main() -> None:
    """Serve requests. Any fault in a file ends the process, so it cannot spoil the next one."""
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a dump would hold the attachment
        with suppress(ValueError):  # it is lower already, or macOS refuses it
            resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY, MAX_MEMORY))
    while header := sys.stdin.buffer.read(REQUEST.size):
        is_pdf, number, seconds, length = REQUEST.unpack(header)
        faulthandler.dump_traceback_later(seconds, exit=True)  # even in the middle of C code
        answer = _answer(sys.stdin.buffer.read(length), is_pdf, number)
        faulthandler.cancel_dump_traceback_later()
        sys.stdout.buffer.write(REPLY.pack(len(answer)) + answer)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    main()
