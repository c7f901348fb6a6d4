import io

import pytest
from PIL import Image

from truing import NotFoundError
from truing.review import page_images
from truing.review.page_images import count_pages, draw_page

PDF = "application/pdf"


def nested_forms(depth):
    """Make a PDF whose one page draws a line 10**depth times."""

    def form(body, inner):
        uses = f"/Resources<</XObject<</F {inner} 0 R>>>>" if inner else ""
        return (
            f"<</Subtype/Form/BBox[0 0 99 99]{uses}/Length {len(body)}>>stream\n{body}\nendstream"
        )

    objects = [
        "<</Type/Catalog/Pages 2 0 R>>",
        "<</Type/Pages/Count 1/Kids[3 0 R]>>",
        "<</Type/Page/MediaBox[0 0 99 99]/Contents 4 0 R/Resources<</XObject<</F 5 0 R>>>>>>",
        form("/F Do", None),
        *(form("/F Do " * 10, 6 + level) for level in range(depth)),
        form("0 0 m 99 99 l S", None),
    ]
    body = "".join(f"{n} 0 obj\n{each}\nendobj\n" for n, each in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer<</Root 1 0 R>>\n%%EOF".encode()


def test_a_page_beyond_the_limits_fails_alone(monkeypatch):
    assert count_pages(nested_forms(9), PDF) == 1
    with monkeypatch.context() as patch, pytest.raises(NotFoundError, match="Download the file"):
        patch.setattr(page_images, "MAX_SECONDS", 0.3)
        draw_page(nested_forms(9), PDF, 0)
    assert Image.open(io.BytesIO(draw_page(nested_forms(1), PDF, 0))).getextrema()[0] == (0, 255)


def test_a_drawer_is_kept_for_the_next_page_and_replaced_if_it_has_died():
    draw_page(nested_forms(0), PDF, 0)
    drawer = page_images._idle[-1]
    first = draw_page(nested_forms(0), PDF, 0)
    assert page_images._idle[-1] is drawer
    drawer.kill()
    drawer.wait()
    assert draw_page(nested_forms(0), PDF, 0) == first


@pytest.mark.parametrize("number", [-1, 1, 2**70])
def test_a_page_that_is_not_there_is_not_found(number):
    with pytest.raises(NotFoundError):
        draw_page(nested_forms(0), PDF, number)
