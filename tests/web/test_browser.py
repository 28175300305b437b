"""The site in real Chromium."""

import csv
from dataclasses import replace

import pytest
from playwright.sync_api import expect, sync_playwright

from registry.runner.contract import profiles
from registry.runner.contract.rules import DEFAULT_RULES
from tests.support import needs
from tests.support.builder import MS, new_key
from tests.support.loopback import served
from tests.support.web import client_of, link, pages_of

# Nothing but loopback resolves, so the browser's own background requests go nowhere.
OFFLINE = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
# Describing each element that passes would take longer than checking it.
FIND_VIOLATIONS = "axe.run({resultTypes: ['violations']}).then(results => results.violations)"


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=needs.program("chromium"), args=[OFFLINE])


@pytest.fixture(scope="module")
def shown_url(shown):
    with served(shown.reg.command("serve")) as url:
        yield url


@pytest.fixture(scope="module")
def catalog_url(catalog):
    with served(catalog.command("serve")) as url:
        yield url


def test_a_reader_finds_cites_and_compares_a_run_and_submits_a_note(browser, real, tmp_path):
    reg, errors = real.copy(tmp_path / "registry"), []
    page = browser.new_context(permissions=["clipboard-read", "clipboard-write"]).new_page()
    page.on("console", lambda message: errors.append(message.text))
    with served(reg.command("serve")) as url:
        page.goto(url)
        page.get_by_role("searchbox").fill("lenet")
        page.keyboard.press("Enter")
        page.get_by_role("link", name="Search for every run").click()
        page.get_by_role("link", name="LeNet5 · torch.compile (inductor) · Modal").click()

        page.get_by_role("button", name="Copy BibTeX").click()
        expect(page.get_by_role("button", name="Copied")).to_be_visible()
        copied = page.evaluate("navigator.clipboard.readText()")
        assert copied.startswith("@misc{kernel-registry-b2715b42e5e7")
        assert "1 citation, 0" in reg.cli("cite", "--check", "-", stdin=copied.encode()).ok.out

        page.get_by_text("Show manifest").click()
        expect(page.get_by_text('"kind": "BenchmarkRun"')).to_be_visible()
        page.get_by_role("link", name="Compare with PyTorch eager").click()
        expect(page.get_by_text("share a comparison key")).to_be_visible()

        page.go_back()
        page.get_by_text("Add a reproduction or note").click()
        page.get_by_label("Your note").fill("Seen on another driver too.")
        page.get_by_role("button", name="Submit the note").click()
        expect(page.get_by_role("heading", name="Submitted")).to_be_visible()
    (branch,) = reg.git("branch", "--list", "submissions/*").split()
    assert "another driver" in reg.git("show", branch) and errors == []


@pytest.mark.parametrize(("scheme", "width"), [("light", 1200), ("dark", 375)])
def test_every_type_of_page_is_accessible_and_fits_its_screen(
    browser, shown, shown_url, scheme, width
):
    page = browser.new_page(color_scheme=scheme, viewport={"width": width, "height": 800})
    page.add_init_script(path=needs.npm_file("axe.min.js"))
    faults = {}
    for name, address in pages_of(client_of(shown.reg), shown).items():
        page.goto(shown_url + address)
        page.evaluate("document.querySelectorAll('details').forEach(d => d.open = true)")
        violations = page.evaluate(FIND_VIOLATIONS)
        found = [(v["id"], v["nodes"][0]["html"]) for v in violations if v["impact"] != "minor"]
        if page.evaluate("document.documentElement.scrollWidth") > width:
            found.append("it scrolls sideways")
        faults |= {name: found} if found else {}
    assert faults == {}


def test_reading_needs_no_script(browser, shown, shown_url):
    page = browser.new_page(java_script_enabled=False)
    page.goto(shown_url + link(shown.run))
    expect(page.get_by_text("@misc{")).to_be_visible()
    expect(page.get_by_role("button", name="Copy BibTeX")).to_be_hidden()


def test_a_studys_page_scrolls_to_a_linked_number_and_sorts_its_entries(browser, real):
    page = browser.new_page()
    with served(real.command("serve")) as url:
        page.goto(f"{url}/sha256/d7507abd#entry/4_LeNet5/value/ms")
        expect(page.locator(":target")).to_be_in_viewport()
        expect(page.locator("tr:has(:target)")).to_contain_text("4_LeNet5")
        for _ in range(2):
            page.get_by_role("button", name="Speed-up").click()
        cells = page.locator("[data-sortable] tbody td:last-child").all_inner_texts()
    speed_ups = [float(cell.removesuffix("×")) for cell in cells]
    assert len(speed_ups) == 250 and speed_ups == sorted(speed_ups, reverse=True)


def test_any_fast_p_is_shown_and_a_retraction_stays_in_view(browser, real_copy):
    reg, page = real_copy, browser.new_page()
    reg.correct("retract", "d7507abd")
    reg.commit()
    with served(reg.command("serve")) as url:
        page.goto(f"{url}/sha256/d7507abd#fast_1.50")
        expect(page.get_by_text("fast_1.50 is 26.8%, or 67 of 250.")).to_be_in_viewport()
        page.goto(f"{url}/sha256/d7507abd#entry/4_LeNet5/value")
        expect(page.locator(":target")).to_be_in_viewport()
        expect(page.locator(".pinned")).to_be_in_viewport()


def test_a_reader_asks_for_a_kernel_sorts_a_table_and_compares_two_systems(browser, catalog_url):
    page = browser.new_page()

    def ask(question):
        page.goto(catalog_url)
        page.get_by_role("searchbox").fill(question)
        page.keyboard.press("Enter")

    ask("gemm m=128 n=4096 k=4096 b200")
    page.locator("article h2 a").click()
    assert "/sha256/4a79dec77b52" in page.url
    code = page.get_by_role("link", name="The code:").get_attribute("href")
    assert "/blob/" in code and "gemm_n4096_k4096" in code

    ask("trimul h100")
    page.get_by_role("link", name="Search for every run").click()
    page.get_by_role("link", name="Sort by value").click()
    shown = page.locator("tbody [name=run]").evaluate_all("all => all.map(one => one.value)")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download as CSV").click()
    rows = list(csv.DictReader(download.value.path().read_text().splitlines()))
    assert download.value.suggested_filename == "runs-trimul-h100.csv"
    assert shown[0].startswith("564060b7") and len(rows) == 70
    assert [row["digest"].removeprefix("sha256:") for row in rows[:50]] == shown

    ask("llama")
    page.get_by_role("link", name="llama2-70b-99 · Server").click()
    page.locator("article h2 a").first.click()
    for row in (0, 1):
        page.get_by_role("checkbox").nth(row).check()
    page.get_by_role("button", name="Compare the ticked runs").click()
    expect(page.get_by_text("share a cohort")).to_be_visible()
    expect(page.get_by_text("× slower")).to_be_visible()


def test_a_winners_stored_code_is_one_click_away(browser, shown_url):
    page = browser.new_page()
    page.goto(f"{shown_url}/best?q=linear+on+h100&mode=candidate")
    page.get_by_role("link", name="The code: mine.py").click()
    expect(page.locator("pre").first).to_have_text("# 1000000")


def test_ticks_last_across_pages_and_a_short_link_keeps_its_query(browser, shown, shown_url):
    page = browser.new_page()
    page.goto(shown_url + pages_of(client_of(shown.reg), shown)["group"])
    expect(page.get_by_role("heading", level=1)).to_contain_text("linear relu")
    page.locator(f"[value='{shown.run.digest[7:]}']").check()
    operation = shown.reg.show(shown.run)["workload"]["spec"]["operationSpecDigest"]
    page.goto(f"{shown_url}/sha256/{operation[7:17]}?mode=candidate")
    assert page.url.endswith(f"{operation[7:]}?mode=candidate")
    page.get_by_role("checkbox").check()
    page.get_by_role("button", name="Compare the ticked runs").click()
    expect(page.locator(".comparison thead a")).to_have_count(2)
    page.go_back()
    page.get_by_role("button", name="Clear 2 ticks").click()
    expect(page.get_by_role("checkbox")).not_to_be_checked()


def test_a_leaderboard_has_one_pass_its_authors_and_flags_and_a_csv(browser, reg):
    backward = profiles.variant(profiles.PAIRED, DEFAULT_RULES, backward=True)
    made = reg.paired(new_key(), conditions={"kernelsRun": []})
    reg.put(
        replace(
            made.implementation,
            metadata=made.implementation.metadata | {"authors": [{"name": "A lab"}]},
        )
    )
    reg.paired(new_key(), 2 * MS, profile=backward)
    reg.commit()
    page = browser.new_page()
    with served(reg.command("serve")) as url:
        page.goto(f"{url}/leaderboards")
        expect(page.get_by_text("with the backward pass")).to_have_count(1)
        page.locator(".records a[href$='/eager']").click()
        expect(page.locator("tbody tr")).to_contain_text(["by A lab no kernel ran"])
        with page.expect_download() as download:
            page.get_by_role("link", name="Download as CSV").click()
        (row,) = csv.DictReader(download.value.path().read_text().splitlines())
    assert (row["author"], row["speedup"], row["flags"]) == ("A lab", "2.0", "no_kernel_ran")


def test_a_form_cuts_nothing_and_says_that_a_file_must_be_chosen_again(browser, shown, tmp_path):
    reg, page = shown.reg.copy(tmp_path / "registry"), browser.new_page()
    with served(reg.command("serve")) as url:
        page.goto(url + link(shown.study))
        page.get_by_text("Report an issue with this study").click()
        page.get_by_label("What is wrong").fill("long " * 500)
        page.get_by_role("button", name="Report the issue").click()
        expect(page.get_by_role("alert")).to_contain_text("2,000")
        assert len(page.get_by_label("What is wrong").input_value()) == 2500
        page.get_by_label("What is wrong").fill("Its baseline is odd.")
        page.get_by_role("button", name="Report the issue").click()
        expect(page.get_by_role("heading", name="Submitted")).to_be_visible()

        page.goto(f"{url}/submit")
        page.get_by_label("Files").set_input_files(reg.path / shown.run.path)
        page.get_by_label("Or JSON or YAML").fill("{ a slip")
        page.get_by_role("button", name="Verify and submit").click()
        expect(page.get_by_text("A browser does not keep a chosen file")).to_be_visible()


def test_serving_results_name_their_winner_their_accuracy_and_what_was_not_used(
    browser, catalog_url
):
    page = browser.new_page()
    page.goto(f"{catalog_url}/serving?q=llama2+99.9+server+8xH200+sxm+v5.1+blazing")
    expect(page.get_by_text("Ignored blazing")).to_be_visible()
    for row in (0, 1):
        page.get_by_role("checkbox").nth(row).check()
    system = page.locator("tbody a").first.inner_text()
    page.get_by_role("button", name="Compare the ticked runs").click()
    expect(page.get_by_text("ranks first")).to_contain_text(system)
    expect(page.get_by_role("cell", name="llama2-70b-99.9 · Server").first).to_be_visible()
