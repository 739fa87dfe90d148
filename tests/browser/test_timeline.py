from tests.browser.driving import press, problems, settle, visit, words


def heading(tab):
    return next(line for line in words(tab).splitlines() if line.startswith("Threads compute"))


def test_dragging_zooms_in_and_a_button_goes_back(tab, url):
    visit(tab, url, "timeline")
    whole = heading(tab)
    area = tab.locator(".nsewdrag").first
    area.scroll_into_view_if_needed()
    box = area.bounding_box()
    middle = box["y"] + box["height"] / 2
    tab.mouse.move(box["x"] + box["width"] * 0.5, middle)
    tab.mouse.down()
    tab.mouse.move(box["x"] + box["width"] * 0.6, middle, steps=5)
    tab.mouse.up()
    tab.get_by_text(whole).wait_for(state="detached")
    settle(tab)
    assert not problems(tab)
    press(tab, "Whole run")
    assert heading(tab) == whole
