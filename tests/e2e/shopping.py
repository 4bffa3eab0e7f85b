"""A customer of the Online Boutique, and what the shop ought to charge them."""

import html
import re
from datetime import UTC, datetime
from decimal import ROUND_HALF_UP, Decimal
from urllib.parse import urlencode

from harness.node import ROOT

BOUTIQUE = ROOT / "unikraft-apps/boutique"
MUG, TENT, NOTEBOOK = "OLJCESPC7Z", "LS4PSXUNUM", "6E92ZMYYFZ"
DOLLARS = {
    MUG: "14.50",
    "66VCHSJNUP": "42.99",
    "1YMWWN1N4O": "89.00",
    "L9ECAV7KIM": "36.75",
    "2ZYFJ3GM2N": "24.95",
    "0PUK6V6EV0": "58.49",
    TENT: "249.00",
    "9SIQT8TOJO": "31.99",
    NOTEBOOK: "8.99",
}
# The symbol, a dollar's worth and the smallest unit.
CURRENCIES = {
    "USD": ("$", "1", "0.01"),
    "EUR": ("€", "0.9215", "0.01"),
    "GBP": ("£", "0.7864", "0.01"),
    "CAD": ("CA$", "1.3642", "0.01"),
    "JPY": ("¥", "151.37", "1"),
    "TRY": ("₺", "34.25", "0.01"),
}
TODAY = datetime.now(UTC)
ORDER = {
    "email": "customer@example.com",
    "street_address": "1 Example Lane",
    "zip_code": "01234",
    "city": "Exampleton",
    "state": "OR",
    "country": "British Indian Ocean Territory (Chagos Archipelago)",
    "credit_card_number": "4111-1111-1111-1111",
    "credit_card_expiration_month": 1,
    "credit_card_expiration_year": TODAY.year + 70,
    "credit_card_cvv": "012",
}


def converted(dollars, code):
    _, rate, unit = CURRENCIES[code]
    return (Decimal(dollars) * Decimal(rate)).quantize(Decimal(unit), ROUND_HALF_UP)


def written(amount, code):
    return f"{CURRENCIES[code][0]}{amount:,}"


def bill(quantities, code):
    """Each line's amount, then the shipping and the total, as a page writes them."""
    amounts = [converted(DOLLARS[product], code) * count for product, count in quantities.items()]
    amounts.append(converted(Decimal("4.95") + Decimal("0.75") * sum(quantities.values()), code))
    return [written(amount, code) for amount in [*amounts, sum(amounts)]]


def prices(page):
    return re.findall(r"class=price[^>]*>([^<]*)", page.text)


def element(page, name):
    """The text of the element with that id, or None."""
    found = re.search(rf"id={name}>([^<]*)", page.text)
    return found and html.unescape(found[1])


class Shopper:
    """Keeps cookies and follows redirects."""

    def __init__(self, node):
        self.node = node
        self.cookies = {}

    def send(self, path, form=None):
        headers = {"Cookie": "; ".join(map("=".join, self.cookies.items()))}
        body = None if form is None else urlencode(form).encode()
        reply = self.node.request(path, body, headers=headers)
        for cookie in reply.headers.get_all("Set-Cookie", []):
            name, _, value = cookie.partition(";")[0].partition("=")
            self.cookies[name] = value
            if "Max-Age=0;" in cookie:
                del self.cookies[name]
        return reply

    def visit(self, path, form=None):
        reply = self.send(path, form)
        return self.visit(reply.headers["Location"]) if reply.status == 303 else reply

    def add(self, product, quantity=1):
        page = self.visit("/cart", {"product_id": product, "quantity": quantity})
        assert page.status == 200, element(page, "problem")
        return page

    def check_out(self, **changes):
        return self.visit("/cart/checkout", ORDER | changes)

    def cart_size(self):
        page = self.visit("/cart")
        assert page.status == 200, element(page, "problem")
        return int(element(page, "cart-size") or 0)
