"""Finding things on a page, and waiting for it."""

import re


def button(scope, name):
    return scope.get_by_role("button", name=name, exact=True)


def node(page, step):
    return page.locator(f".node[data-step='{step}']")


def panel(page):
    return page.get_by_role("complementary", name="Step")


def request_card(page, run):
    return page.locator(f".request[data-key^='{run}']")


def shown_run(page):
    return re.search(r"/runs/(\w+)", page.url)[1]


def refreshed(page, address="brief=true"):
    """The second request shows that the answer to the first has been drawn."""
    for _ in range(2):
        with page.expect_response(re.compile(address)):
            pass


def intercept(page, address, handle, times=None):
    """Until `release`, or the test's end."""
    page.intercepted.append(re.compile(address))
    page.route(page.intercepted[-1], handle, times=times)


def release(page):
    while page.intercepted:
        page.unroute(page.intercepted.pop())
