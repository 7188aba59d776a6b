"""The real page in headless Chromium, against the real server."""

import httpx
import pytest
from helpers import cli, results, save
from pages import opened, press, served, value
from pictures import photograph
from playwright.sync_api import expect

from eyeground.datasets.manifest import check_files, read_manifests

MARKUP = '=<img src=x onerror="document.title=1">'


def analyse(clinic, *options, folder="in"):
    return cli(
        "analyze",
        clinic / folder,
        "--out",
        clinic / "out",
        "--metadata",
        clinic / "meta.csv",
        *options,
        expect=1,
    )


def test_a_dragged_cup_survives_a_restart_a_rerun_and_a_move(browser, clinic):
    model = results(clinic / "out")["left.jpg"]
    with served(clinic) as address, opened(browser, address, "left.jpg") as page:
        press(page, "o")
        cup, before = page.locator("#cup-mark .line").bounding_box(), value(page, "vcdr").inner_text()
        page.mouse.move(cup["x"] + cup["width"] / 2, cup["y"] + 3)
        page.mouse.down()
        page.mouse.move(cup["x"] + cup["width"] / 2, cup["y"] - 40, steps=4)
        page.mouse.up()
        expect(value(page, "vcdr")).not_to_have_text(before)
        corrected = value(page, "vcdr").inner_text()
    assert float(corrected) > float(before) + 0.05

    assert "Analysed now: 2" in analyse(clinic, "--model", "vessels=gabor-fcn")
    (clinic / "in/day1").mkdir()
    (clinic / "in/left.jpg").rename(clinic / "in/day1/left.jpg")
    analyse(clinic)
    row = results(clinic / "out")["day1/left.jpg"]
    assert (f"{float(row['vcdr']):.3f}", row["corrected"], row["vcdr_low"]) == (corrected, "disc, cup", "")
    assert float(row["glaucoma_probability"]) > float(model["glaucoma_probability"])
    assert results(clinic / "out", "model_results.csv")["day1/left.jpg"]["vcdr"] == model["vcdr"]
    with served(clinic) as address, opened(browser, address, "left.jpg") as page:
        expect(value(page, "vcdr")).to_have_text(corrected)
        press(page, "u")
        expect(value(page, "vcdr")).to_have_text(before)


def test_grading_from_the_keyboard_and_the_export(browser, clinic):
    model = results(clinic / "out")["left.jpg"]
    with served(clinic) as address, opened(browser, address, "left.jpg") as page:
        press(page, "t Shift+ArrowUp Shift+ArrowUp t t ArrowDown t x 2 e n")
        page.keyboard.type(MARKUP)
        press(page, "Enter s")
        expect(page.locator("#message")).to_contain_text("Enter your name")
        page.keyboard.type("grader 1")
        press(page, "Enter s")
        expect(page.locator("#about")).to_contain_text("signed off by grader 1")
        expect(page.locator("#history li").first).to_contain_text(MARKUP)
        assert page.title() == "Eyeground review"
        with page.expect_popup() as printable:
            press(page, "p")
        expect(printable.value.locator("article")).to_have_count(2)
        expect(printable.value.locator("article").first).to_contain_text(MARKUP)
        page.click("#export")
        expect(page.locator("#exported")).to_contain_text("ready for training: 1")
    row = results(clinic / "out")["left.jpg"]
    assert (row["corrected"], row["grade"], row["refer"], row["eye"]) == (
        "eye, fovea, disc, cup, vessels, grade",
        "glaucoma",
        "true",
        "R",
    )
    assert (row["note"], row["signed_by"]) == ("'" + MARKUP, "grader 1")
    assert float(row["vcdr"]) == pytest.approx(float(model["vcdr"]) * 1.025**2, abs=1e-3)
    assert float(row["fovea_y"]) > float(model["fovea_y"])
    assert abs(float(row["artery_length_px"]) - float(model["artery_length_px"])) > 100
    (sample,) = read_manifests([clinic / "out/reviewed"])
    check_files([sample])
    assert (sample.patient, sample.numbers["glaucoma"], len(sample.masks)) == ("P1", 1, 5)


def test_two_tabs_do_not_overwrite_each_other(browser, clinic):
    with (
        served(clinic) as address,
        opened(browser, address, "left.jpg") as first,
        opened(browser, address, "left.jpg") as second,
    ):
        press(first, "2")
        expect(first.locator("#verdict")).to_contain_text("verdict: glaucoma")
        press(second, "1")
        expect(second.locator("#message")).to_contain_text("changed elsewhere")
        expect(second.locator("#verdict")).to_contain_text("verdict: glaucoma")


def test_worklist_layers_and_volumes(browser, clinic):
    with served(clinic) as address, opened(browser, address, "left.jpg") as page:
        expect(page.locator("#worklist img")).to_have_count(2)
        expect(page.locator("image.original")).to_be_visible()
        press(page, "a z h b c")
        for selector in ("image.arteries", "circle.zones", "image.heat", "#fellow img", "#rim polyline"):
            expect(page.locator(selector).first).to_be_visible()
        expect(page.locator("#cup-mark")).to_be_hidden()
        page.fill("#search", "")
        page.select_option("[name=diagnosis]", "normal")
        expect(page.locator("#file")).to_have_text("volume.tif")
        page.locator("#slice").fill("0")
        press(page, "ArrowRight ArrowRight")
        expect(page.locator("#slice-label")).to_contain_text("Slice 3 of 4")
        page.select_option("[name=diagnosis]", "")
        expect(page.locator("#worklist li")).to_have_count(4)
        expect(page.locator("#worklist li").last).to_contain_text("empty.png")


@pytest.mark.parametrize("fate", ["no longer at", "has changed"])
def test_a_missing_or_changed_photograph_is_explained(browser, clinic, fate):
    (clinic / "in/left.jpg").unlink() if fate == "no longer at" else save(
        clinic / "in/left.jpg", photograph(500)
    )
    with served(clinic) as address, opened(browser, address, "left.jpg") as page:
        expect(page.locator("#notice")).to_contain_text(fate)


def test_a_correction_is_not_applied_to_another_picture_of_the_same_name(clinic):
    with served(clinic) as address:
        (case,) = httpx.get(f"{address}api/cases?search=left", trust_env=False).json()["cases"]
        url = f"{address}api/cases/{case['id']}"
        version = httpx.get(url, trust_env=False).json()["version"]
        httpx.post(
            url, json={"version": version, "action": "edit", "change": {"grade": "glaucoma"}}, trust_env=False
        ).raise_for_status()
    original = (clinic / "in/left.jpg").read_bytes()
    save(clinic / "in/left.jpg", photograph(500))
    analyse(clinic)
    row = results(clinic / "out")["left.jpg"]
    assert (row["grade"], "earlier version" in row["reason"]) == ("", True)
    (clinic / "in/left.jpg").write_bytes(original)
    analyse(clinic)
    assert results(clinic / "out")["left.jpg"]["grade"] == "glaucoma"


def test_the_server_answers_only_its_own_page(clinic):
    with served(clinic) as address, httpx.Client(base_url=address, trust_env=False) as client:
        root = address.rsplit("/", 2)[0]
        assert root.startswith("http://127.0.0.1:")
        assert client.get("api/cases").status_code == 200
        assert (
            client.get(f"{root}/api/cases").status_code
            == client.get(f"{root}/guess/api/cases").status_code
            == 403
        )
        assert client.get("api/cases", headers={"Host": "example.invalid"}).status_code == 403
        assert (
            client.post("api/export", json={}, headers={"Origin": "http://example.invalid"}).status_code
            == 403
        )
        assert client.get("%2e%2e/routes.py").status_code == client.get("api/cases/99").status_code == 404
        (case,) = client.get("api/cases?search=LEFT").json()["cases"]
        request = {"version": client.get(f"api/cases/{case['id']}").json()["version"], "action": "edit"}
        for change in (
            {"cup": [[1, 1]] * 9},
            {"disc": "x"},
            {"fovea": [1e9, 0]},
            {"grade": "amd"},
            {"note": 5},
            {"file": "x"},
        ):
            assert (
                client.post(f"api/cases/{case['id']}", json=request | {"change": change}).status_code == 400
            )
        assert client.post(f"api/cases/{case['id']}", content="[").status_code == 400
        assert client.get(f"api/cases/{case['id']}").json()["history"] == []
