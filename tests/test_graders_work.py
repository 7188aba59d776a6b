"""No step of a grader is lost or lands on another eye, also when every request takes 200 ms."""

import mimetypes
import shutil
import signal
from contextlib import closing, contextmanager

import httpx
import pytest
from helpers import act, cli, read_rows, results, save, shown, wait_until, write_rows
from pages import opened, press, served, value
from pictures import photograph
from playwright.sync_api import expect

from eyeground import WrongCall
from eyeground.batch.own_files import OwnFiles
from eyeground.review.dataset import export_reviewed
from eyeground.review.routes import routes
from eyeground.store.store import Store

SLOW = """() => {
  const quick = window.fetch;
  window.fetch = (...request) => new Promise((done) => setTimeout(done, 200)).then(() => quick(...request));
}"""


@contextmanager
def slow_page(browser, address):
    """On the first of the two photographs, whose names it gives in their order."""
    with opened(browser, address, "left.jpg") as page:
        page.fill("#grader", "grader 1")
        page.fill("#search", ".jpg")
        expect(page.locator("#count")).to_contain_text("2 cases")
        names = page.locator("#worklist .summary p[title]").all_inner_texts()
        expect(page.locator("#file")).to_have_text(names[0])
        press(page, "Escape")
        page.evaluate(SLOW)
        yield page, names


def drag(page, start, end):
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end, steps=3)
    page.mouse.up()


def test_quick_keys_stay_with_their_cases(browser, clinic):
    out = clinic / "out"
    with served(clinic) as address, slow_page(browser, address) as (page, (first, second)):
        press(page, "s 1 n")
        page.keyboard.type("see me in six weeks", delay=30)
        press(page, "Enter")
        wait_until(lambda: "note" in shown(out, second)["row"])
        assert [
            (row.get("signed_by"), row.get("note"))
            for row in (shown(out, name)["row"] for name in (first, second))
        ] == [
            ("grader 1", None),
            (None, "see me in six weeks"),
        ]
        assert "grade" not in shown(out, first)["row"]

        press(page, "k")
        expect(page.locator("#file")).to_have_text(first)
        page.dblclick("#sign")
        expect(page.locator("#file")).to_have_text(second)
        page.fill("#search", "nobody")
        expect(page.locator("#file")).to_be_hidden()
        press(page, "Escape 2")
        page.wait_for_timeout(500)
    assert (results(out)[second]["signed_by"], results(out)[second]["grade"]) == ("", "")


def test_a_refused_note_waits_below_the_other_one(browser, clinic):
    with served(clinic) as address, slow_page(browser, address) as (page, (first, second)):
        act(clinic / "out", first, {"note": "theirs"})
        act(clinic / "out", first, action="sign")
        page.fill("#note", "mine")
        press(page, "Enter")
        expect(page.locator("#note")).to_have_value("theirs\nmine")
        press(page, "j")
        expect(page.locator("#file")).to_have_text(second)
        press(page, "k")
        expect(page.locator("#note")).to_have_value("theirs\nmine")
    row = results(clinic / "out")[first]
    assert (row["note"], row["signed_by"]) == ("theirs", "grader 1")


def test_two_quick_drags_both_count(browser, clinic):
    with served(clinic) as address, slow_page(browser, address) as (page, (first, _)):
        press(page, "o")
        box = page.locator("#cup-mark .line").bounding_box()
        before, x = shown(clinic / "out", first)["cup"], box["x"] + box["width"] / 2
        drag(page, (x, box["y"] + 3), (x, box["y"] - 30))
        drag(page, (x, box["y"] + box["height"] - 3), (x, box["y"] + box["height"] + 30))
        wait_until(lambda: len(shown(clinic / "out", first)["history"]) == 2)
    was, now = ([y for _, y in cup] for cup in (before, shown(clinic / "out", first)["cup"]))
    assert min(now) < min(was) - 5 and max(now) > max(was) + 5


def test_a_drawn_disc_is_no_measurement_until_its_cup_is_fitted(browser, tmp_path):
    save(tmp_path / "in/dark.jpg", photograph() // 25)
    cli("analyze", tmp_path / "in", "--out", tmp_path / "out")
    with served(tmp_path) as address, opened(browser, address, "dark.jpg") as page:
        page.wait_for_timeout(600)
        press(page, "w")
        box = page.locator("#cup-mark .line").bounding_box()
        x, y = box["x"] + 1.15 * box["width"], box["y"] + box["height"] / 2
        drag(page, (x, y), (x - 150, y))
        press(page, "t t ArrowLeft")
        page.wait_for_timeout(300)
        cup, disc = (page.locator(f"#{part}-mark .line").bounding_box() for part in ("cup", "disc"))
        assert cup["x"] + cup["width"] / 2 == pytest.approx(disc["x"] + disc["width"] / 2, abs=1)
        assert cup["x"] < box["x"] - 150 and not shown(tmp_path / "out", "dark.jpg")["history"]
        press(page, "t t t Shift+ArrowUp")
        expect(value(page, "vcdr")).to_have_text("0.461")
        expect(value(page, "glaucoma_probability")).to_be_visible()


@pytest.mark.parametrize("ending", [signal.SIGHUP, signal.SIGTERM])
def test_the_table_follows_without_an_export(clinic, ending):
    with (
        served(clinic, ending=ending) as address,
        httpx.Client(base_url=f"{address}api/", trust_env=False) as client,
    ):

        def grade(name):
            url = f"cases/{shown(clinic / 'out', name)['id']}"
            step = {
                "version": client.get(url).json()["version"],
                "action": "edit",
                "change": {"grade": "glaucoma"},
            }
            client.post(url, json=step).raise_for_status()

        grade("left.jpg")
        wait_until(lambda: results(clinic / "out")["left.jpg"]["grade"])
        grade("right.jpg")
    assert results(clinic / "out")["right.jpg"]["grade"] == "glaucoma"


def test_an_export_without_the_originals_keeps_the_earlier_one(clinic):
    def exported():
        with closing(Store(clinic / "out")) as store:
            export_reviewed(store, OwnFiles(store))
        return {path: path.read_bytes() for path in clinic.glob("out/reviewed/**/*.*")}

    act(clinic / "out", "left.jpg", {"grade": "severe"})
    act(clinic / "out", "left.jpg", action="sign")
    before = exported()
    shutil.rmtree(clinic / "in")
    assert exported() == before
    (row,) = read_rows(clinic / "out/reviewed/manifest.csv")
    assert (row["retina_disease"], row["dr_grade"], row["glaucoma"]) == ("1", "3", "")


def test_switching_the_eye_twice_changes_nothing(clinic):
    table = write_rows(clinic / "t.csv", [{"file": "left.jpg", "eye": "R"}])
    cli("analyze", clinic / "in", "--out", clinic / "out", "--metadata", table, expect=1)
    before = shown(clinic / "out", "left.jpg")["row"]
    assert "looks like the other eye" in before["reason"]
    act(clinic / "out", "left.jpg", {"eye": "L"})
    assert act(clinic / "out", "left.jpg", {"eye": "R"})["row"] == before


def test_what_makes_no_sense_is_refused_and_a_rejected_eye_is_no_fellow(clinic):
    for name, change in (("left.jpg", {"fovea": [5, 5]}), ("empty.png", {"grade": "no glaucoma"})):
        with pytest.raises(WrongCall):
            act(clinic / "out", name, change)
    assert shown(clinic / "out", "left.jpg")["fellow"]["file"] == "right.jpg"
    act(clinic / "out", "right.jpg", {"grade": "ungradable"})
    assert shown(clinic / "out", "left.jpg")["fellow"] is None


def test_scripts_keep_their_type_whatever_the_system_says(tmp_path):
    mimetypes.add_type("text/plain", ".js")
    routes(tmp_path)
    assert mimetypes.guess_type("app.js")[0] == "text/javascript"
