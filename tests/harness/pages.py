"""Reads the web page as its user sees it, and compares that with the API."""

from urllib.parse import quote

from tests.harness.waiting import eventually

_ROWS = """(label) => {
  const table = [...document.querySelectorAll("table")].find((each) => each.ariaLabel === label);
  const titles = [...table.tHead.rows[0].cells].map((cell) => cell.textContent);
  return [...table.tBodies[0].rows].filter((row) => !row.ariaHidden).map((row) =>
    Object.fromEntries([...row.cells].map((cell, index) => [titles[index], cell.innerText.trim()])));
}"""

_FAINT_TEXT = """() => {
  const canvas = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  const luminance = (colours) => {
    for (const colour of colours) { canvas.fillStyle = colour; canvas.fillRect(0, 0, 1, 1); }
    const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map((value) => value / 255)
      .map((value) => (value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4));
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const behind = (element) =>
    element ? [...behind(element.parentElement), getComputedStyle(element).backgroundColor] : [];
  const hasText = (element) => [...element.childNodes].some((node) => node.data?.trim());
  return [...document.body.querySelectorAll("*")].filter((each) => hasText(each) && each.checkVisibility())
    .filter((each) => {
      const ink = getComputedStyle(each)[each instanceof SVGElement ? "fill" : "color"];
      const pair = [luminance(behind(each)), luminance([...behind(each), ink])];
      return each.localName !== "title" && Math.max(...pair) / Math.min(...pair) < 4.5;
    }).map((each) => each.textContent);
}"""


def rows(page, label):
    """The table's rows that are in the document, each by its columns' titles."""
    return page.evaluate(_ROWS, label)


def faint_text(page):
    """Texts with less contrast than WCAG's level AA asks for."""
    return page.evaluate(_FAINT_TEXT)


def sideways_scroll(page):
    return page.evaluate("document.documentElement.scrollWidth - document.documentElement.clientWidth")


def element_count(page):
    return page.evaluate("document.querySelectorAll('*').length")


def list_agrees(page, api, **verdicts):
    """Waits until the API has these verdicts, and the wide list of services says what the API does."""

    def agree():
        answer = api.get("/v1/muster/services?namespace=*")
        assert verdicts.items() <= {each["Name"]: each["Verdict"] for each in answer}.items()
        shown = [
            (row["Service"], row["Verdict"].lower(), row["Ready"], row["Summary"])
            for row in rows(page, "Services")
        ]
        assert sorted(shown) == sorted(
            (each["Name"], each["Verdict"], f"{counts['ready']}/{sum(counts.values())}", each["Summary"])
            for each in answer
            for counts in [each["Counts"]]
        )
        return True

    eventually(agree, interval=0.1)


def service_agrees(page, api, name, *states):
    """Waits until its instances are in these states, and the page says what both routes do."""

    def agree():
        why, history = (api.get(f"/v1/muster/{route}/{quote(name, safe='')}") for route in ("why", "history"))
        assert sorted(each["State"] for each in why["Instances"]) == sorted(states)
        assert page.get_by_role("status", name="Verdict").inner_text().lower() == why["Verdict"]
        assert why["Summary"] in page.locator(".heading").inner_text()
        columns = ("State", "Listed", "Node", "Allocation", "Reason")
        assert sorted([row[each].lower() for each in columns] for row in rows(page, "Instances")) == sorted(
            [
                each["State"],
                "yes" if each["Listed"] else "no",
                each["NodeName"],
                each["AllocID"][:8],
                " ".join(each["Reason"].lower().split()),
            ]
            for each in why["Instances"]
        )
        causes = [text.lower() for text in page.locator(".changes .cause").all_text_contents()]
        assert causes == [each["Cause"].lower() for each in reversed(history["Changes"][-10:])]
        drawn = page.locator(".lane [data-state]").evaluate_all("all => all.map((bar) => bar.dataset.state)")
        assert set(drawn) == {each["To"] for each in history["Changes"]} - {""}
        return why

    return eventually(agree, interval=0.1)
