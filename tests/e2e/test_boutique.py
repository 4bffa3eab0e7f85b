"""The Online Boutique, used as its customers and its load generator use it."""

import os
import re
import signal
from collections import Counter
from datetime import timedelta

import pytest
import yaml
from browser import chromium
from selenium.webdriver.common.by import By
from setups import prebuilt, variant
from shopping import (
    BOUTIQUE,
    CURRENCIES,
    DOLLARS,
    MUG,
    NOTEBOOK,
    ORDER,
    TENT,
    TODAY,
    Shopper,
    bill,
    converted,
    element,
    prices,
    written,
)
from support import at_once, has_ended, instance, wait_for, wait_for_log

ADD = {"product_id": MUG, "quantity": 1}


@pytest.fixture(scope="module")
def node(host_setup):
    with host_setup.start(BOUTIQUE) as running:
        yield running


@pytest.fixture
def shopper(node):
    return Shopper(node)


def altered(name, **changes):
    """The shop, with some keys of some functions changed."""
    functions = yaml.safe_load((prebuilt(BOUTIQUE) / "sure.yaml").read_text())["functions"]
    for function, keys in changes.items():
        functions[function] |= keys
    return variant(BOUTIQUE, name, functions)


def served(node):
    counts = Counter()
    for row in node.ps():
        counts[row["function"]] += row["requests"]
    return counts


def test_each_function_has_its_own_vm(node, shopper):
    shopper.visit("/")
    shopper.add(MUG)
    assert shopper.check_out().status == 200
    rows = node.ps()
    assert len({row["function"] for row in rows}) == 10
    assert len({row["pid"] for row in rows}) == len(rows)


# Table 3 of the SPRIGHT paper.
@pytest.mark.parametrize(
    ("path", "form", "callees"),
    [
        ("/", None, "currency catalog cart currency ad"),
        ("/setCurrency", {"currency_code": "EUR"}, ""),
        (f"/product/{MUG}", None, "catalog currency cart currency recommendation cart ad"),
        ("/cart", None, "currency cart recommendation shipping currency catalog currency"),
        ("/cart", ADD, "catalog cart"),
        (
            "/cart/checkout",
            ORDER,
            "checkout cart catalog currency shipping currency payment shipping cart email"
            " recommendation currency",
        ),
    ],
    ids=["index", "currency", "browse", "cart", "add", "checkout"],
)
def test_the_call_graph_is_the_papers(node, shopper, path, form, callees):
    shopper.add(TENT)
    before = served(node)
    assert shopper.send(path, form).status in (200, 303)
    assert served(node) - before == Counter(["frontend", *callees.split()])


def test_every_product_has_a_page_a_picture_and_suggestions(shopper):
    for product, dollars in DOLLARS.items():
        page = shopper.visit(f"/product/{product}")
        assert page.headers["Content-Type"] == "text/html; charset=utf-8"
        assert page.text.endswith("</html>\n")
        assert element(page, "price") == f"${dollars}"
        suggested = set(re.findall(r'class=card href="/product/(\w+)', page.text))
        assert len(suggested - {product}) == 4
        picture = shopper.node.request(f"/static/{product}.svg")
        assert picture.body == (BOUTIQUE / f"static/{product}.svg").read_bytes()
        assert picture.headers["Content-Type"] == "image/svg+xml"
        assert "Set-Cookie" not in picture.headers


@pytest.mark.parametrize("code", CURRENCIES)
def test_prices_and_totals_are_exact(node, shopper, code):
    home = shopper.visit("/setCurrency", {"currency_code": code})
    assert prices(home) == [written(converted(usd, code), code) for usd in DOLLARS.values()]

    quantities = {product: 10 - index for index, product in enumerate(DOLLARS)}
    for product, quantity in quantities.items():
        cart = shopper.add(product, quantity)
    receipt = shopper.check_out()
    assert prices(cart) == prices(receipt) == bill(quantities, code)
    total = element(receipt, "total")
    wait_for_log(node, f"charged {total} as {element(receipt, 'payment-id')}")
    wait_for_log(node, f"to {ORDER['email']}: your order {element(receipt, 'order-id')} for")
    assert len(element(receipt, "tracking-id")) == 16
    assert shopper.cart_size() == 0


def test_a_cart_belongs_to_one_session(node, shopper):
    cookie = shopper.send("/").headers["Set-Cookie"]
    assert re.fullmatch(r"session=\w{32}; Path=/; Max-Age=\d+; HttpOnly; SameSite=Lax", cookie)
    shopper.add(MUG, 2)
    shopper.add(TENT)
    assert prices(shopper.add(MUG, 3)) == bill({MUG: 5, TENT: 1}, "USD")
    assert "You have 5 in your cart" in shopper.visit(f"/product/{MUG}").text
    assert Shopper(node).cart_size() == 0
    assert shopper.visit("/cart/empty", {}).status == 200
    assert shopper.cart_size() == 0


def test_logging_out_forgets_the_session_and_the_currency(shopper):
    shopper.add(MUG)
    shopper.visit("/setCurrency", {"currency_code": "JPY"})
    assert prices(shopper.visit("/logout"))[0] == "$14.50"
    assert shopper.cart_size() == 0


@pytest.mark.parametrize("session", ["", "SHORT", "/" * 32, "A" * 33])
def test_malformed_cookies_are_replaced(shopper, session):
    shopper.cookies = {"session": session, "currency": "XXX"}
    assert prices(shopper.visit("/"))[0] == "$14.50"
    assert re.fullmatch(r"\w{32}", shopper.cookies["session"])


def test_a_change_of_currency_leads_back_only_into_the_shop(shopper):
    for back in ["/cart", f"/product/{MUG}", "//other.example", "/product/../..//other.example"]:
        reply = shopper.send("/setCurrency", {"currency_code": "EUR", "back": back})
        assert reply.headers["Location"] == ("/" if "other" in back else back)


def test_text_is_escaped(shopper):
    assert "Notebook &amp; Pencil" in shopper.add(NOTEBOOK).text
    assert "settles in &lt; 3" in shopper.visit("/product/L9ECAV7KIM").text
    markup, escaped = "<b>\"é'&%s", "&lt;b&gt;&quot;é&#39;&amp;%s"
    fields = dict.fromkeys(["street_address", "zip_code", "city", "state", "country"], markup)
    assert shopper.check_out(email=f"{markup}@example.com", **fields).text.count(escaped) == 6
    assert escaped in shopper.visit("/setCurrency", {"currency_code": markup}).text


@pytest.mark.parametrize(
    ("path", "form", "status", "reason"),
    [
        ("/nowhere", None, 404, "no page"),
        ("/product/", None, 404, "no product"),
        ("/product/AAAAAAAAAA", None, 404, "no product"),
        (f"/product/{MUG * 20}", None, 404, "no product"),
        ("/static/absent.svg", None, 404, "no such file"),
        ("/static/deeper/logo.svg", None, 404, "no such file"),
        ("/cart/checkout", None, 405, "only POST"),
        ("/", {}, 405, "only GET"),
        ("/setCurrency", {}, 400, "currency is missing"),
        ("/setCurrency", {"currency_code": "XXX"}, 400, "currency “XXX”"),
        ("/cart", {"quantity": 1}, 400, "product id is missing"),
        ("/cart", ADD | {"product_id": "AAAAAAAAAA"}, 404, "no product"),
        *[
            ("/cart", ADD | {"quantity": quantity}, 400, "from 1 to 10")
            for quantity in [0, 11, -1, 1.5, "two", 2**32 + 1]
        ],
        ("/cart/checkout", ORDER, 409, "cart is empty"),
    ],
)
def test_a_bad_request_gets_a_page_that_says_why(shopper, path, form, status, reason):
    page = shopper.visit(path, form)
    assert page.status == status
    assert reason in element(page, "problem")


def expiring(day):
    return {"credit_card_expiration_month": day.month, "credit_card_expiration_year": day.year}


def test_a_bad_order_says_why_and_keeps_the_cart(shopper):
    shopper.add(MUG, 3)
    for changes, reason in [
        *[({field: ""}, "is missing") for field in ORDER],
        ({"email": "nobody"}, "email address must look like"),
        ({"city": "x" * 64}, "city is too long"),
        ({"city": "two\nlines"}, "control character"),
        ({"credit_card_number": "4111111111111112"}, "number is not valid"),
        ({"credit_card_number": "4111x111111111111"}, "number is not valid"),
        ({"credit_card_number": "18"}, "number is not valid"),
        ({"credit_card_cvv": "12"}, "3 or 4 digits"),
        ({"credit_card_expiration_month": 13}, "from 1 to 12"),
        (expiring(TODAY.replace(day=1) - timedelta(days=1)), "has expired"),
    ]:
        page = shopper.check_out(**changes)
        assert page.status == 400
        assert reason in element(page, "problem")
    # Tomorrow's month, since today's may end while the tests run.
    receipt = shopper.check_out(**expiring(TODAY + timedelta(days=1)))
    assert prices(receipt) == bill({MUG: 3}, "USD")


@pytest.mark.parametrize(
    "number",
    ["4222222222222", "5555 5555 5555 4444", "3782-822463-10005", "30569309025904"],
)
def test_cards_of_the_usual_brands(shopper, number):
    shopper.add(MUG)
    assert shopper.check_out(credit_card_number=number, credit_card_cvv="1234").status == 200


@pytest.mark.parametrize("function", ["cart", "catalog", "checkout", "currency", "payment"])
def test_a_service_refuses_a_message_of_the_wrong_size(node, function):
    result = node.command("invoke", f"boutique/{function}", stdin=b"not a struct")
    assert b"The request is malformed." in result.stdout + result.stderr


def test_a_service_refuses_a_string_without_an_end(node):
    assert (
        b"Kettle" in node.command("invoke", "boutique/ad", stdin=b"Kitchen".ljust(16, b"\0")).stdout
    )
    result = node.command("invoke", "boutique/ad", stdin=b"x" * 16)
    assert b"The request is malformed." in result.stdout + result.stderr


def test_additions_at_once_all_count(shopper):
    shopper.visit("/")
    assert at_once(24, lambda _: shopper.send("/cart", ADD).status) == [303] * 24
    assert shopper.cart_size() == 24


def test_checkouts_at_once_charge_once(node, shopper):
    shopper.add(TENT)
    before = served(node)
    assert sorted(at_once(12, lambda _: shopper.check_out().status)) == [200] + [409] * 11
    assert (served(node) - before)["payment"] == 1


def test_a_cart_survives_its_instances(node, shopper):
    shopper.add(MUG, 4)
    for function in ["cart", "frontend"]:
        pid = instance(node, function)["pid"]
        os.kill(pid, signal.SIGKILL)
        wait_for(lambda pid=pid: has_ended(pid))
    assert shopper.cart_size() == 4


def test_a_cart_survives_a_restart(host_setup, tmp_path):
    with host_setup.start(BOUTIQUE, state=tmp_path / "state") as first:
        shopper = Shopper(first)
        shopper.add(TENT, 2)
    with host_setup.start(BOUTIQUE, state=tmp_path / "state") as shopper.node:
        assert prices(shopper.check_out()) == bill({TENT: 2}, "USD")


def test_a_cart_expires(host_setup):
    with host_setup.start(altered("forgetful", cart={"env": {"CART_TTL_SECONDS": "2"}})) as node:
        shopper = Shopper(node)
        assert shopper.cart_size() == 0
        assert element(shopper.add(MUG), "cart-size") == "1"
        wait_for(lambda: shopper.cart_size() == 0)


def test_a_purchase_needs_no_ads_suggestions_or_email(host_setup):
    refusing = dict.fromkeys(["ad", "recommendation", "email"], {"max_body": "1B"})
    with host_setup.start(altered("bare", **refusing)) as node:
        shopper = Shopper(node)
        page = shopper.visit(f"/product/{MUG}")
        assert page.status == 200
        assert "class=ad" not in page.text and "id=recommended" not in page.text
        shopper.add(MUG)
        assert prices(shopper.check_out()) == bill({MUG: 1}, "USD")


def test_a_payment_that_may_have_been_made_cannot_be_repeated(host_setup):
    with host_setup.start(altered("doubtful", payment={"timeout": "1s"})) as node:
        shopper = Shopper(node)
        shopper.add(MUG)
        assert shopper.check_out(credit_card_cvv="1").status == 400
        os.kill(instance(node, "payment")["pid"], signal.SIGSTOP)
        page = shopper.check_out()
        assert page.status == 503
        assert "could not confirm your payment" in element(page, "problem")
        assert shopper.check_out().status == 409


def test_a_purchase_in_a_browser(node, tmp_path):
    with chromium(tmp_path) as browser:

        def find(selector):
            return browser.find_element(By.CSS_SELECTOR, selector)

        def fill(name, text):
            find(f"[name={name}]").clear()
            find(f"[name={name}]").send_keys(text)

        browser.get(node.url)
        find(f".card[href$='{NOTEBOOK}']").click()
        assert find(".product h1").text == "Notebook & Pencil"
        find("[value=EUR]").click()
        find("[value=EUR][aria-pressed=true]")
        fill("quantity", "3")
        find("#add").click()
        total = bill({NOTEBOOK: 3}, "EUR")[-1]
        assert find("#total").text == total
        fill("street_address", "2 <Rue> de l'Été")
        find("#order").click()

        assert "2 <Rue> de l'Été" in find("dl").text
        assert find("#total").text == total
        wait_for_log(node, find("#order-id").text)
        pictures_shown = "return [...document.images].every(image => image.naturalWidth)"
        wait_for(lambda: browser.execute_script(pictures_shown))
        assert browser.execute_script("return document.cookie") == ""
        assert browser.get_log("browser") == []
