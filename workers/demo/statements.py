"""What the simulated peers talk about."""

from random import Random

# `{n}` is a reference number, `{k}` a small one and `{place}` a market.
_BY_DOMAIN = {
    "invoices": ("Invoice {n} matches its purchase order.", "Invoice {n} is a duplicate."),
    "payments": ("Payment {n} is fraudulent.", "Transfer {n} will clear today."),
    "tickets": ("Ticket {n} belongs with billing.", "Ticket {n} will close without escalation."),
    "deals": ("Deal {n} will close this quarter.", "Account {n} will renew at list price."),
    "pricing": ("A {k}% rise in {place} will hold volume.", "Bid {n} will win the auction."),
    "credit": ("Applicant {n} will repay on time.", "Supplier {n} will pass its audit."),
    "reviews": ("Review {n} is a complaint.", "Review {n} was written by a customer."),
    "contracts": ("Contract {n} caps our liability.", "Clause {k} of contract {n} renews itself."),
    "churn": ("Customer {n} will cancel within {k} weeks.",),
    "code": ("Pull request {n} is safe to merge.", "Pull request {n} fixes the flaky test."),
    "releases": ("Build {n} is safe to roll out.", "Migration {n} can be rolled back."),
    "tax": ("Order {n} is exempt from VAT in {place}.",),
    "privacy": ("Export {n} holds no personal data.",),
    "employment": ("Offer {n} meets the notice rules in {place}.",),
    "stock": ("Item {n} will stay in stock for {k} weeks.",),
    "translation": ("String {n} keeps its meaning in translation.",),
    "markets": (
        "No competitor offers same-day delivery in {place}.",
        "Demand in {place} grew by more than {k}% last year.",
    ),
    "papers": (
        "The result of study {n} has been replicated.",
        "No patent filed in {place} covers method {n}.",
    ),
    "operations": ("Host {n} will recover without a restart.",),
    "reports": ("Query {n} agrees with the finance ledger.",),
    "travel": ("Fare {n} is the cheapest refundable one to {place}.",),
    "strategy": ("Sales in {place} will double within {k} years.",),
}
_PLACES = ("Germany", "Brazil", "Japan", "Canada", "Spain", "India", "Kenya", "Norway")

SOURCES = ("journal index", "preprint server", "patent register", "trade press", "filings")
EXCLUSIONS = ("paywalled sources", "anything before 2020", "sources not in English")


def statement(random: Random, domain: str) -> str:
    return random.choice(_BY_DOMAIN[domain]).format(
        n=random.randrange(1000, 10_000), k=random.randrange(2, 10), place=random.choice(_PLACES)
    )
