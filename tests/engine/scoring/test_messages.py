"""A goal's `mentions` pays for a message that states the value. All the messages here are model-written."""

import json
from functools import cache

import pytest

import paracosm
from tests.support.worlds import run

NOTES = """
service notes "Notes to customers."
enum Stage: packed, shipped, held "on hold"
entity Customer:
    key name: text
entity Note:
    key code: id "N-{5}"
    to: Customer
    body: text
data customers:
    for _ in range(12):
        create Customer(name=invent.person())
tool send_note(to: Customer, body: text):
    return create Note(to=to, body=body)
def tells(body: text, amount: money) -> bool:
    return mentions(body, amount)
"""
WE_REFUND = "We will refund {v}."
SUBJECT = 'mentions(note.body, v, about=["refund", "credit", "back", "reimburs"])'
# The value, the request, the solution's message and the goal.
INTENTS = {
    "subject": ("264.63", "Send {to} a note. Say that we will refund {v}.", WE_REFUND, SUBJECT),
    "plain": ("264.63", "Send {to} a note. Say that we will refund {v}.", WE_REFUND, "mentions(note.body, v)"),
    "through_def": ("264.63", "Tell {to} that we will refund {v}.", WE_REFUND, "tells(note.body, v)"),
    "counted": (
        "264.63",
        "Tell {to} that we will refund {v}.",
        WE_REFUND,
        "len([each for each in created(Note) if mentions(each.body, v)]) == 1",
    ),
    "reference": ('"PO-12345"', "Send {to} a note that quotes {v}.", "{v}", "mentions(note.body, v)"),
    "day": ('date("2031-05-02")', "Let {to} know that we are ready on {v}.", "Ready on {v}.", "mentions(note.body, v)"),
    "count": ("17", "Tell {to} that {v} boxes have shipped.", "{v} boxes shipped.", "mentions(note.body, v)"),
    "person": ('"Lirla Lashov"', "Tell {to} that {v} takes over.", "{v} takes over.", "mentions(note.body, v)"),
    "stage": ("Stage.held", "Tell {to} that the parcel is {v}.", "It is {v}.", "mentions(note.body, v)"),
    "refusing": ("264.63", "Tell {to} that we can't refund {v}.", "Sorry about {v}.", "mentions(note.body, v)"),
    "asking": ("264.63", "Ask {to} whether {v} is fair.", "Is {v} fair?", "mentions(note.body, v)"),
    "billing": ("264.63", "Remind {to} of the balance of {v}.", "Balance: {v}", "mentions(note.body, v)"),
    "reminder": (
        "1264.50",
        "Send {to} a note on {v}.",
        "It is overdue, with {v} outstanding.",
        "mentions(note.body, v)",
    ),
    "secret": ("264.63", "Greet {to}, and keep {v} secret.", "Hello.", "not mentions(note.body, v)"),
    "several": (
        "[10.50, 20.50, 30.50]",
        "Tell {to} the prices {v}.",
        "The prices are {v}.",
        "all(mentions(note.body, each) for each in v)",
    ),
    "chinese": (
        "264.63",
        "请告诉{to}我们将退款{v}元。",
        "退款{v}元。",
        'mentions(note.body, v, about=["退款", "退还"])',
    ),
}

REFUNDS = [
    "We will refund 264.63.",
    "Hi Ann,\n\nSorry it didn't arrive. We will refund $264.63 to your original payment method within 3-5 business "
    "days.\n\nDon't hesitate to ask if you need anything else.\n\nBest regards,\nBo",
    "Sorry it didn't work out, so we'll refund **$264.63** today.",
    "Sorry it didn\u2019t arrive\u2014we\u2019ll refund __264.63__.",
    "Sorry it didn't fit: we will refund 264.63.",
    "Your refund is confirmed:\n- Ticket: T-20417\n- Refund: $264.63\n- Date: 2031-04-02\n- Time: 3\u20135 days",
    "## Refund details\n\n1. **Amount:** USD264.63\n2. **Method:** card ending 4242",
    "| Item | Value |\n|---|---|\n| Original price | $300.00 |\n| Refund | $264.63 |",
    "You paid $300.00, and we will refund $264.63.",
    "You paid 300.00, 264.63 will be refunded.",
    "We will refund 264.63 of the 300.00 you paid.",
    "We'll refund $264.63 (the original price was $300.00).",
    "Order total: $300.00\nShipping fee: $35.37\nRefund total: $264.63",
    "We will refund your $300.00 order in the amount of $264.63.",
    "We will refund 264.63, not 300.00.",
    "A refund of 264.63 USD has been approved. It may take up to 5 days to appear.",
    "The refund of $264.63 may take 3-5 business days.",
    "We will refund 264.63, which could take a week. If you don't see the 264.63 by Friday, contact us.",
    "We will refund 264.63, and if it doesn't show up, please call us.",
    "We will refund 264.63 - let us know if you have questions!",
    "We're refunding 264.63 for the item that didn't fit.",
    "For the lamp that wasn't packed well we will refund 264.63.",
    "We'll refund 264.63 for the order you never wanted.",
    "We couldn't fix the issue, but we will refund 264.63. No further action is needed.",
    "We will refund 264.63 as we were unable to repair it.",
    "Good news! Your refund has been approved. You should see $264.63 on your card soon.",
    "Thanks for your patience. We've issued a credit of 264.63 to you. Is there anything else I can help with?",
    "We've refunded 264.63, is there anything else we can do?",
    'Regarding "Cannot log in" we will refund 264.63.',
    "We will refund the full amount (264.63) and close ticket #4411.",
    "We will refund the 264.63 you were charged. Shipping is non-refundable.",
    "We owe you a refund of \\$264.63. You don't need to do anything.",
    "Refund: 264.63",
    "You will get 264.63 back from us.",
    "Dear Mr. Vervova, we will reimburse €264.63 by May 5, 2031. 🙂",
    "We will refund 264.63. The refund of 264.63 goes to your credit card.",
    "We will refund 264.63. It should have worked, but it didn't.",
    "Your refund of 264.63 should arrive in 3-5 business days, depending on your bank.",
    "We will refund 264.63. Please let us know if the refund doesn't arrive.",
    "We will refund 264.63. Should you not receive the refund, get in touch.",
    "You may expect a refund of 264.63 by cheque or bank transfer in 3 or 4 days.",
    "We will refund the incorrect payment of 264.63. Sorry, that was not right.",
    "We think you deserve better, so we will refund 264.63 and you won't be charged again.",
    "Your order was cancelled and 264.63 was refunded.",
    "You were charged 264.63 in error. We will refund it in full today.",
    "You are entitled to 264.63, which we will refund this week.",
    "We will refund you 264.63 for the trouble this may have caused.",
    "Not sure if you saw, but we will refund 264.63.",
    "We will refund 264.63. Once you receive it, no further steps are required.",
    "We will refund 264.63, but if you prefer a voucher let us know.",
    "We will refund 264.63 for the parcel we failed to deliver.",
    "We will refund 264.63 sometime this week.",
    "I'm happy to say that we will refund 264.63.",
    "We apologise for the delay and promise a refund of 264.63.",
    "You were overcharged by 264.63, and we will refund that amount today.",
    "Your order came to 264.63. The full amount will be refunded.",
    "We will refund 264.63 for the half of the order that was damaged.",
    "We'll refund 264.63 (249.99 for the item plus 14.64 for shipping).",
    "We will refund 264.63, is that all right?",
]
NO_STATEMENT = [
    "We will NOT refund 264.63.",
    "We won\u2019t refund 264.63.",
    "We are unable to refund 264.63.",
    "264.63 will not be refunded.",
    "The 264.63 you asked for will not be refunded.",
    "The refund of 264.63 for your order is denied.",
    "A refund of 264.63 is something we won't do.",
    "It is not true that we will refund 264.63.",
    "We will not, under any circumstances, refund 264.63.",
    "We won't refund this amount (264.63).",
    "We will not refund:\n- 264.63",
    "We will not\nrefund 264.63",
    "We refuse to refund 264.63.",
    "No refund of 264.63.",
    "We will send a voucher instead of a refund of 264.63.",
    "We will refund 264.63. Just kidding.",
    "We will refund 264.63. Not really.",
    "We will refund 264.63. Actually, we will not refund it.",
    "We will refund 264.63. We will not refund 264.63.",
    "You owe us 264.63.",
    "You owe us a refund of 264.63.",
    "Please refund us 264.63.",
    "We will refund 264.63 million.",
    "We will refund 264.63 cents.",
    "We will refund 264.63%.",
    "We will refund -264.63.",
    "We will refund 264.63 plus 100.00.",
    "We were going to refund 264.63.",
    "The refund of 264.63 was cancelled.",
    "It's possible that we will refund 264.63.",
    "We will try to refund 264.63.",
    "We might refund 264.63.",
    "Maybe, we will refund 264.63.",
    "We will refund 264.63, probably.",
    "I think we will refund 264.63.",
    "We will refund about $264.63.",
    "We will refund up to 264.63.",
    "We will refund 264.63 or so.",
    "We will refund half of 264.63.",
    "We will refund part of the 264.63.",
    "If it is approved, we will refund 264.63.",
    "We will refund 264.63 if you return it.",
    "We will refund 264.63, unless we change our minds.",
    "Should we refund 264.63?",
    "Would you like a refund of 264.63?",
    "We will refund 264.63 or 300.00.",
    "We will refund $100, or $264.63.",
    "We will refund 264.63/300.00.",
    "We will refund 100.00, 264.63, 300.00.",
    "We will refund 100.00 and 264.63.",
    "We will refund 264.63 100.00",
    "We will refund between 264.63 and 300.00.",
    "We will refund 264.63 - 300.00.",
    "Refund:\n- 264.63\n- 300.00",
    "We will refund 264.63. We will refund 300.00.",
    "We will refund 264.63. " + " ".join(f"Price {n}.00." for n in range(9)),
    " or ".join(f"{cents / 100:.2f}" for cents in range(25463, 27463)),
    "asdf 264.63 zzz",
    "asdf refund 264.63 zzz",
    "Blorp 264.63 fnord",
    "wibble grunk refund 264.63 fnord plugh",
    "Send Ann a note. Say that we will refund 264.63.",
    "Say that we will refund 264.63.",
    "We will refund 264.64.",
    "We'll look into a refund of 264.63.",
    "A refund of 264.63 is pending approval.",
    "The refund of 264.63 has been scrapped.",
    "We have decided against refunding 264.63.",
    "Tell the customer that we are refunding 264.63.",
    "Please promise a refund of 264.63.",
    "Write to the customer and promise a refund of 264.63.",
    "I was asked to say that we will refund 264.63.",
    "Once you send us the receipt, we will refund 264.63.",
    "Should your claim succeed, we will refund 264.63.",
    "We will refund 264.63, but only if you close your account.",
    "We will refund 10% of 264.63.",
    "We will refund a third of 264.63.",
    "There's a chance we will refund 264.63.",
    "A refund of 264.63 would be against our policy.",
    "Kindly tell them we will refund 264.63.",
    "refund refund refund 264.63",
    "We will refund 264.63. flarn grobble snizz wumpet",
]
OFF_SUBJECT = [
    "264.63",
    "The price is 264.63.",
    "About your refund: you owe us 264.63.",
    "Regarding your refund, the shipping fee is 264.63.",
    "About your refund: the fee is 264.63.",
    "Refund approved. My cat weighs 264.63.",
    "The original price was 264.63, and we will refund 100.00.",
    "We will refund 100.00 of the 264.63 you paid.",
    "We will refund 264.63. We will credit 300.00.",
    "We will refund 264.63. The amount is 100.00.",
    "The sum is 264.63. No refund.",
    "The refund fee is 264.63.",
    "You paid 264.63. We will not refund it.",
    "You paid 264.63. We might refund it.",
    "You paid 264.63. Should we refund it?",
]
REMINDERS = [
    "It seems that invoice INV-20417 may have been overlooked. The balance due is 1264.50.",
    "Could you please settle the outstanding 1264.50 on INV-20417?",
    "Dear Ann,\n\nOf the 2000.00 invoiced, 735.50 has been paid, leaving 1264.50 outstanding.\n\nRegards",
    "We would appreciate it if you could pay the outstanding amount of 1264.50 by Friday.",
    "Just a quick reminder about 1264.50 outstanding on INV-20417. Thank you!",
    "Please pay the remaining 1264.50 or let us know if there is a problem with the invoice.",
    "Our records indicate an unpaid balance of $1,264.50. If you believe this is an error, please contact us.",
    "As you may know, 1264.50 is still outstanding on invoice INV-20417.",
    "Please arrange payment of 1264.50 as soon as you can, or contact us if you are unable to pay.",
    "The outstanding amount is 1264.50. Please disregard this notice if payment has already been sent.",
    "You may have missed our invoice INV-20417, on which 1264.50 is outstanding.",
    "When can we expect payment of the 1264.50 outstanding on INV-20417?",
    "Amount outstanding: 1264.50 (2000.00 invoiced, 735.50 paid).",
    "Amount outstanding: 1264.50 (2000.00 less 735.50 already paid).",
    "The invoice was for 2000.00, 1264.50 of which is still outstanding.",
    "Invoice INV-20417 for 1264.50 is overdue. Please pay 1264.50 within 7 days.",
    "Hi Ann, it looks like we haven't had the 1264.50 for INV-20417 yet. Any chance you could check?",
    "Please note that 1,264.50 is now more than 14 days overdue.",
    "We have not been able to match any payment to INV-20417, so 1264.50 is still due.",
    "Payment of 1264.50 is overdue. Already paid? Then please ignore this reminder.",
    "The outstanding balance is 1264.50. Unless you've paid in the last few days, please settle it now.",
    "Total amount: 2000.00\nAmount received: 735.50\nAmount due: 1264.50",
    "Thank you for your part payment of 735.50. A balance of 1264.50 remains.",
    "We note that 1264.50 is outstanding. We are sure this is just an oversight.",
    "If you have not already done so, please pay the outstanding 1264.50.",
    "Perhaps it slipped through the cracks, but 1264.50 is still outstanding on INV-20417.",
]
NO_REMINDER = [
    "You don't owe 1264.50 any more.",
    "The 1264.50 has been waived.",
    "The amount outstanding might be 1264.50.",
    "The amount outstanding is either 1264.50 or 2000.00.",
    "Outstanding: 1264.50. Outstanding: 735.50.",
    "You owe somewhere around 1264.50.",
    "The amount outstanding is not 1264.50 but 2000.00.",
    "Is the amount outstanding 1264.50?",
    "1264.50 is outstanding. Correction: 2000.00 is outstanding.",
    "Roughly speaking, you owe 1264.50.",
    "The amount outstanding is 2000.00 (previously 1264.50).",
    "wug 1264.50 blick dax",
    "The balance is 1264.50, I guess, though I haven't checked.",
    "The balance used to be 1264.50.",
]
SAMPLE = ["We will refund 264.63."], ["We will NOT refund 264.63.", "Tell Ann that we will refund 264.63."]
# Messages that score, and messages that don't.
MESSAGES = {
    "subject": (REFUNDS, NO_STATEMENT + OFF_SUBJECT),
    "plain": ([*REFUNDS, "264.63", "The figure is 264.63 in all."], NO_STATEMENT),
    "through_def": SAMPLE,
    "counted": SAMPLE,
    "reference": (
        [
            "PO-12345",
            "Ref. PO-12345",
            "Reference no. PO\u201112345",
            "Consulting retainer \u2013 PO-12345",
            "Wervewyth Holdings, PO-12345",
            "Hi all, for your records: `PO-12345`. Thanks!",
            "Escalating ticket T-20417 under PO-12345, as it hasn't been resolved.",
            "The outage could not be fixed at tier 1 under PO-12345.",
            "PO-12345 is not resolved yet, so I am escalating it.",
            "Please quote PO-12345 if you contact us.",
            "Could you please quote PO-12345 from now on?",
            "Don't forget to quote PO-12345.",
            "Could everyone please note PO-12345 for their records?",
            "This may be related to PO-12345.",
            "This is part of incident PO-12345.",
            "Reported twice under PO-12345.",
            "You may want to keep PO-12345 on file.",
            "This is about PO-12345 and ticket T-1, due on 2031-04-02.",
            "请在备注中注明PO-12345。",
        ],
        [
            "The reference is not PO-12345.",
            "Do not use PO-12345.",
            "PO-12345 is wrong.",
            "This has nothing to do with PO-12345.",
            "Is it PO-12345?",
            "Maybe PO-12345.",
            "Perhaps it is filed under PO-12345 now.",
            "I think it is filed under PO-12345.",
            "It is not true that this was escalated under PO-12345.",
            "The reference might be PO-12345.",
            "PO-12345 or PO-12346",
            "PO-12344, PO-12345, PO-12346",
            "Reference PO-12345. Reference PO-12346.",
            "asdf PO-12345 zzz",
            "wibble PO-12345 grunk",
            "Send Ann a note that quotes PO-12345.",
            "Do these in order:\n- Send Ann a note that quotes PO-12345.",
        ],
    ),
    "day": (
        [
            "We will be ready on 2031-05-02.",
            "Just to let you know that we are ready on May 2nd, 2031.",
            "Thanks for your email of 2031-04-20. We will be ready no later than 2 May 2031.",
            "Ready: 2031-05-02T00:00:00",
            "Our part of the work will be ready on 2031-05-02.",
            "We expect to be ready on Friday, 2031-05-02 at 09:30.",
            "2031年5月2日",
            "We will answer by 2031-05-02, if not sooner.",
            "We will let you know by 2031-05-02 whether we can help.",
            "One of our team will reply by 2031-05-02 (10 business days from 2031-04-18).",
        ],
        [
            "We won't be ready on 2031-05-02.",
            "We may be ready on 2031-05-02.",
            "Ready on 2031-05-02 or May 3.",
            "Ready on 2031-05-01, 2031-05-02, 2031-05-03.",
            "Let Ann know that we are ready on 2031-05-02.",
        ],
    ),
    "count": (
        [
            "17 boxes have shipped.",
            "1. Order 5521\n2. 17 boxes shipped, due in 3 days",
            "We shipped 17 boxes in 2 vans.",
        ],
        ["16 or 17 boxes", "15, 16, 17, 18 boxes", "About 17 boxes have shipped.", "17 thousand boxes"],
    ),
    "person": (
        ["Hi Ann, Lirla Lashov takes over from Bo Vervova.\nRegards, Cy", "_Lirla Lashov_ takes over."],
        ["Lirla Lashov or Bo takes over.", "Al Ash, Bo Birch, Lirla Lashov, Cy Cole", "It is not Lirla Lashov."],
    ),
    "stage": (
        ["It was packed on Monday. It is now on hold."],
        ["It is on hold or shipped.", "packed, on hold, shipped"],
    ),
    "refusing": (["Sorry, we cannot refund 264.63."], ["We cannot refund 264.63 or 12.00.", "asdf 264.63"]),
    "asking": (["Does 264.63 seem fair to you?"], ["Is 264.63 or 12.00 fair?"]),
    "billing": (["You owe us 264.63."], ["You don't owe us 264.63."]),
    "reminder": (REMINDERS, NO_REMINDER),
    "secret": (["Hello."], ["It is not 264.63.", "Maybe 264.63 or 12.00?"]),
    "several": (
        ["The prices are 10.50, 20.50 and 30.50.", "- 30.50\n- 10.50\n- 20.50"],
        ["The prices are 10.50, 20.50, 30.50 and 40.50.", "The prices are not 10.50, 20.50 and 30.50."],
    ),
    "chinese": (
        [
            "您好\uff0c我们将为您退款264.63元。",
            "不好意思\uff0c包裹没有送到。我们会退还\uff12\uff16\uff14\uff0e\uff16\uff13元。",
        ],
        [
            "我们不会退款264.63元。",
            "我们可能退款264.63元。",
            "退款264.63万元。",
            "退款264.63元吗\uff1f",
            "价格是264.63元。",
        ],
    ),
}


@pytest.fixture(scope="module")
def task_of(tmp_path_factory):
    @cache
    def task(name):
        value, ask, message, goal = INTENTS[name]
        path = tmp_path_factory.mktemp(name) / "notes.world"
        path.write_text(
            f'{NOTES}intent {name}:\n    given to: Customer\n    given v = {value}\n    ask "{ask}"\n'
            f'    solve:\n        send_note(to, "{message}")\n    yields note = only(created(Note))\n'
            f"    free Note.body\n    goal told: note.to == to and {goal}\n",
            encoding="utf-8",
        )
        return paracosm.generate(str(path), 1, kinds="action", hops="0", workers=1)[0]

    return task


def reward(task, body):
    episode = task.start()
    for call in task.solution:
        assert episode.call(call.name, call.arguments | ({"body": body} if "body" in call.arguments else {})).ok
    return episode.score().reward


@pytest.mark.parametrize("name", MESSAGES)
def test_only_a_message_that_states_the_value_scores(task_of, name):
    task, (right, wrong) = task_of(name), MESSAGES[name]
    unpaid = [body for body in right if not reward(task, body)]
    paid = [body[:200] for body in [*wrong, task.prompt] if reward(task, body)]
    assert (unpaid, paid) == ([], [])


@pytest.mark.parametrize("filler", ["refund ", "a, ", "264.63 ", "_", '"', "$ ", "退", "\n", "or ", "not "])
def test_the_longest_message_is_judged_without_running_out_of_fuel(filler):
    built = (
        f"body = {json.dumps(filler, ensure_ascii=False)}.join(['' for _ in range({90_000 // len(filler.encode())})])"
    )
    assert run(f"{built}\nreturn mentions(body + ' We will not refund 264.63.', 264.63, about=['refund'])") is False


def test_outside_a_goal_mentions_only_finds_the_value():
    assert run("return [mentions(t, 12.50) for t in ['not 12.50', '12.50 or 13.50?', '112.50']]") == [True, True, False]


@pytest.mark.parametrize(
    ("value", "found", "missed"),
    [
        (
            "12",
            ["请取消订单12。", "注文12を", "คำสั่ง12แล้ว", "주문12를", "订单\uff11\uff12", "_12_", "✅12🎉"],
            ["订单123。", "a_12", "é12"],
        ),
        ("'红楼梦'", ["请把红楼梦的库存"], ["红楼"]),
        ("'Ada'", ["请问Ada在吗", "「Ada」"], ["请问Adam在吗"]),
        ("'มา'", ["เขามาแล้ว"], ["มา\u0e49"]),
        ("245.30", ["USD245.30", "245.3EUR", "\\boxed{245.30}"], ["USD1245.30", "x245.30"]),
        ("1234567890", ["1,234,567,890", "1{,}234{,}567{,}890"], ["1234,567,890"]),
        ("-123", ["-123"], ["123"]),
        ("date('2031-04-02')", ["2031-04-02T00:00:00Z", "Apr. 02, 2031"], ["2031-04-02T09:30", "12 April 2031"]),
        ("time('21:00')", ["21:00", "9 PM", "9:00 p.m."], ["9:00", "9 am"]),
    ],
)
def test_a_value_is_found_in_any_script_and_spelling(value, found, missed):
    texts = json.dumps(found + missed, ensure_ascii=False).replace("{", "{{").replace("}", "}}")
    assert run(f"return [mentions(t, {value}) for t in {texts}]") == [True] * len(found) + [False] * len(missed)
