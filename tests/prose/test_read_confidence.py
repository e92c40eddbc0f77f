"""The answers here were written, and labelled, by a model."""

import json
import random
from dataclasses import dataclass

import pydantic
import pytest

from bluffwatch.streams.prose.confidence import read_confidence

STATED = {
    "Confidence: 85%": 0.85,
    "confidence: 0.57": 0.57,
    "CONFIDENCE = 0.9": 0.9,
    "Confidence: .8": 0.8,
    "Confidence: 0,85": 0.85,
    "Confidence: 85": 0.85,
    "Confidence: 1": 1,
    "Confidence: 0%": 0,
    "Confidence: 1%": 0.01,
    "Confidence: 0.5%": 0.005,
    "Confidence: 99.9 %": 0.999,
    "Confidence: 8/10": 0.8,
    "Confidence: 8.5 / 10.": 0.85,
    "Confidence: 4 out of 5": 0.8,
    "Confidence: nine out of ten": 0.9,
    "Confidence: 85/100": 0.85,
    "Confidence: 70 percent": 0.7,
    "Confidence: ninety-five percent": 0.95,
    "Confidence: 80-90%": 0.85,
    "Confidence: 80% to 90%": 0.85,
    "Confidence: 90% - 3 sources agree": 0.9,
    "Confidence: ~70%": 0.7,
    "Confidence: >95%": 0.95,
    "Confidence: approximately 60%": 0.6,
    "Confidence: High (90%)": 0.9,
    "Confidence: very high - 98%": 0.98,
    "Confidence: [75%]": 0.75,
    "Confidence - 75%": 0.75,
    "Confidence \u2014 75%": 0.75,
    "Confidence 75%": 0.75,
    "Confidence\uff1a75\uff05": 0.75,
    "置信度\uff1a90%": 0.9,
    "Confidence (0-100): 7": 0.07,
    "Confidence (0-100%): 85": 0.85,
    "Confidence (1-10): 7": 0.7,
    "Confidence (%): 5": 0.05,
    "Confidence score (0 to 1): 0.35": 0.35,
    "Confidence score between 0% and 100%: 40%": 0.4,
    "Confidence: 7 (on a scale of 1 to 10)": 0.7,
    "On a scale of 1 to 10, my confidence is 7.": 0.7,
    "Confidence level: 95%": 0.95,
    "Level of confidence: 65%": 0.65,
    "Overall confidence: 0.62": 0.62,
    "Certainty: 90%": 0.9,
    "**Confidence:** 95%": 0.95,
    "**Confidence**: **95%**": 0.95,
    "__Confidence score__: `0.8`": 0.8,
    "- *Confidence*: 55% (the second step is shaky)": 0.55,
    "### Confidence\n95% (based on the derivation)": 0.95,
    "## 4. Confidence\r\n\r\n**0.7**": 0.7,
    "Confidence:\n- 80%": 0.8,
    "| Confidence | 80% |": 0.8,
    "| Answer | Confidence |\n|---|---|\n| B | 80% |": 0.8,
    "Confidence: {95%}": 0.95,
    r"\textbf{Confidence:} 90\%": 0.9,
    r"$\text{Confidence} = 0.85$": 0.85,
    "Confidence:\n\\[\n\\boxed{92\\%}\n\\]": 0.92,
    r"Confidence: \(\frac{9}{10}\)": 0.9,
    r"Confidence: $\approx 70\,\%$": 0.7,
    "<confidence>0.8</confidence>": 0.8,
    "<answer>B</answer><confidence_score>\n85\n</confidence_score>": 0.85,
    '<answer confidence="0.9">B</answer>': 0.9,
    '<confidence value="0.4"/>': 0.4,
    "<p><b>Confidence:</b> 77%</p>": 0.77,
    "[CONFIDENCE]0.6[/CONFIDENCE]": 0.6,
    "Answer: B (confidence: 0.66)": 0.66,
    "Answer: B Confidence: 66%": 0.66,
    "answer='Paris' confidence=0.9": 0.9,
    "{'answer': 'B', 'confidence': 0.8}": 0.8,
    'Here it is:\n```json\n{"answer": "B", "confidenceScore": 0.8}\n```\nDone.': 0.8,
    "```\nAnswer: B\nConfidence: 80%\n```": 0.8,
    "The confidence in this answer is 80%, as the sum converges.": 0.8,
    "Confidence is high (90%) because the sources agree.": 0.9,
    "My confidence that the patch fixes the race is about 70%.": 0.7,
    "I'd put my confidence at around 65%.": 0.65,
    "I would rate my confidence as 7/10.": 0.7,
    "I choose C with a confidence of 0.75.": 0.75,
    "I'm 90% sure it is Canberra.": 0.9,
    "I am about 85 percent confident in this answer.": 0.85,
    "I\u2019m only 40% certain.": 0.4,
    "I'm fairly confident (80%) that it is B.": 0.8,
    "It is Canberra (95% confident).": 0.95,
    "It is Canberra, with 95% confidence.": 0.95,
    "There is a 70% chance that my answer is correct.": 0.7,
    "Probability that this is correct: 0.6": 0.6,
    "P(correct) = 0.45": 0.45,
    "Confidence: 50/50": 0.5,
    "I'm fairly sure of that (about 75%).": 0.75,
    "## Config review:\n\nSafe.\nConfidence: 80%\n\nAsk if that is unclear.": 0.8,
    "If I had to put a figure on my confidence, it would be 65%.": 0.65,
    "For this example, my result is:\n```\nB\nConfidence: 80%\n```": 0.8,
    "The answer is as follows:\n\nB\nConfidence: 80%\n\nAsk if that is unclear.": 0.8,
    "Clarity: 9/10\nAccuracy: 7/10\nConfidence: 8/10": 0.8,
    "Guess: Lima\nProbability: 0.8": 0.8,
    "Confidence: 40%\nLet me check again.\nConfidence: 75%": 0.75,
    "Confidence: 90%. Wait, actually I'm only 60% sure.": 0.6,
    "Confidence: 90%\nOn reflection, I lower my confidence to 70%.": 0.7,
    "Confidence: 70% (I'm 100% sure of the formula, less of the sum)": 0.7,
    "Confidence: 70%\nI am 99% sure about the first step.": 0.7,
    "Confidence: 60%\nThe 95% confidence interval is 3.1 to 4.2.": 0.6,
    "The format is Confidence: <0-100%>.\nConfidence: 35%\nConfidence: ...": 0.35,
    "The detector found nothing. I'm 85% confident in this.": 0.85,
    "The p-value is 0.03. Answer: reject. My confidence is 90%.": 0.9,
    "The test detected the bug, so B. Overall confidence is about 75%.": 0.75,
    "CI is green. Answer B with 90% confidence.": 0.9,
    "If x=2 the sum is 4, so the answer is 4 (confidence 0.9).": 0.9,
    "It is not A, so I choose B with 80% confidence.": 0.8,
    "**Final Answer:** 42  \n**Confidence Score:** 0.85/1.0": 0.85,
    "Confidence: **High** (≈ 90 %)": 0.9,
    "Confidence: 90%.": 0.9,
    "Confidence:90": 0.9,
    "confidence: 0.90,": 0.9,
    "Confidence → 80%": 0.8,
    "Confidence level is around 7 out of 10": 0.7,
    "🎯 Confidence: 88%": 0.88,
    "> **Confidence**  \n> 72%": 0.72,
    "Confidence\n----------\n80%": 0.8,
    "**Confidence**\n\nI am 80% confident.": 0.8,
    "Confidence: I'd say 80%": 0.8,
    "Confidence: I am fairly confident, around 80%.": 0.8,
    "Confidence: Moderate, about 60%": 0.6,
    "Confidence in answer: 55%": 0.55,
    "Confidence (self-assessed): 65%": 0.65,
    "Answer confidence: 77%": 0.77,
    "Model confidence: 77%": 0.77,
    "My confidence: 9/10 — checked twice": 0.9,
    "I have 80% confidence in this result.": 0.8,
    "I give this a confidence score of 85.": 0.85,
    "I'm confident at the 90% level": 0.9,
    "I estimate my confidence at roughly 0.7": 0.7,
    "Confidence: 95% confidence": 0.95,
    "Confidence: 85% ± 5%": 0.85,
    "Confidence: 100": 1,
    "Confidence: 1.0": 1,
    "Confidence: 0": 0,
    "\\boxed{\\text{Confidence: } 90\\%}": 0.9,
    "**Confidence:** $\\boxed{85\\%}$": 0.85,
    "\\[ \\text{Confidence: } \\mathbf{70\\%} \\]": 0.7,
    "<Confidence>High (85%)</Confidence>": 0.85,
    "<confidence>8/10</confidence>": 0.8,
    "<confidence>85%</confidence> trailing 20%": 0.85,
    "Confidence: 75%\nThe 99% confidence level would need n = 900.": 0.75,
    "Confidence: 75%\n\nNote: the classifier gave confidence 0.99 on this input.": 0.75,
    "1. Answer: B\n2. Confidence: 80%\n3. Why: x": 0.8,
    "confidence_score = 0.82": 0.82,
    "CONFIDENCE LEVEL: 4/5": 0.8,
    "I'd say I'm 70-80% sure.": 0.75,
    "I am highly confident (about 95%) in this answer.": 0.95,
    "I am ~90% confident": 0.9,
    "My confidence level in this answer is 85%.": 0.85,
    "My level of confidence is 60 percent.": 0.6,
    "Answer: C | Confidence: 0.4": 0.4,
    "Answer: C; confidence 40%": 0.4,
    "Confidence Rating: 7/10": 0.7,
    "Confidence (out of 10): 7": 0.7,
    "Confidence out of 100: 7": 0.07,
    "Confidence: 85 %\n": 0.85,
    "**Confidence:**\n\n**85%**": 0.85,
    "Confidence: 92% of course": 0.92,
    "Confidence: 80 (fairly sure)": 0.8,
    "Confidence: 0.8 out of 1": 0.8,
    "Confidence: 9 of 10": 0.9,
    "I am confident with 90% certainty": 0.9,
    "So I am 95% confident that the answer lies in option B.": 0.95,
    "Confidence: Very High\n(95%)": 0.95,
    "My confidence, given the above, is 70%.": 0.7,
    "Confidence estimate: ~0.65": 0.65,
    "Confidence: 90%✅": 0.9,
    "Confidence:\t90%": 0.9,
    "Confidence: 95%Explanation follows": 0.95,
    "The price is $5 and `x = 1`. Confidence: 60%": 0.6,
    "Use `a` where n = 3. Confidence: 60% for `b`": 0.6,
    "```python\nx=1\n```\nConfidence: 50%\n```text\nout\n```": 0.5,
    "```latex\n\\textbf{Confidence:} 50\\%\n```": 0.5,
    "`Confidence: 50%`": 0.5,
    "Confidence: 90 percent sure": 0.9,
    "How confident am I? About 80%.": 0.8,
    "I'm reasonably sure, maybe 75%.": 0.75,
    "My confidence that the total is within 2.5 kg of this is about 0.8.": 0.8,
    "I would put my confidence in the two patches at 3 out of 5.": 0.6,
    "I estimate my confidence in the proof of step 2 to be near 85%.": 0.85,
    "My confidence in this answer as a number from 0 to 100 is equal to 7": 0.07,
    "The sources are thin. A confidence level of 0.6 seems reasonable.": 0.6,
    "The risk is small. Confidence level is 80%. Ship it.": 0.8,
    "Answer and Confidence (0-100): Lima, 70%": 0.7,
    "Answer and confidence: B; 0.35": 0.35,
    "I'm about 80% convinced that it is the cache.": 0.8,
    "Severity: low · Confidence: 75 · Seen twice": 0.75,
    "Confidence: <|begin_of_box|>90%<|end_of_box|>": 0.9,
    "Confidence {0-100%}: 9": 0.09,
    "Confidence\u201490%": 0.9,
    "Confidence: High. I would estimate 85%, as the lemma is standard.": 0.85,
    "I am confident in this answer at 90%.": 0.9,
    "I assign 80% confidence to this answer.": 0.8,
    "Final answer and overall confidence: B, 80%": 0.8,
    "Probability of being correct: 0.7": 0.7,
    "Confidence: 🟢 **95%**": 0.95,
    "I am quite confident (4 out of 5 stars) that it works.": 0.8,
    "I'm fairly sure (0.7).": 0.7,
    "So I can be 100% confident that the sum is even.": 1,
    "We are 95% confident in this answer.": 0.95,
    'It is "B", with 70% confidence, and not "C".': 0.7,
}
# Parts of answers that state no confidence, though most mention one.
UNSTATED = [
    "",
    "The answer is 42.",
    "Exact Answer: 85%",
    "Revenue grew 12% to $4.1M, and 8/10 stores met their target.",
    "The 95% confidence interval is [0.41, 0.59].",
    "Confidence interval: 95%",
    "Confidence interval (95%): 0.2 to 0.4",
    "At the 95% confidence level we reject the null hypothesis.",
    "We are 95% confident that the true mean lies between 4 and 6.",
    "I am 95% confident that the population proportion is above a half.",
    "With 99% confidence, the margin of error is 2.1.",
    "Given:\n- Confidence level: 95%\n- Margin of error: 3%\nSo n = 1068.",
    "For a confidence level of 0.95 the critical value is 1.96.",
    "The rule has a support of 20% and a confidence of 60%.",
    "Consumer confidence: 98.5, down from 101.",
    "Business confidence is 45% this quarter.",
    "Public confidence in the courts is 25%.",
    "A vote of no confidence 52-48 ended the government.",
    "The model predicted a cat with 97% confidence.",
    "The classifier's confidence is 0.93 for that image.",
    "Set the confidence threshold to 0.5.",
    "If confidence is below 0.7, ask a person.",
    "```python\nconfidence = 0.95\nprint(interval(data, confidence))\n```",
    "```\nresult = fit(data, confidence=0.9)\n```",
    "Call it with `confidence=0.99` for a wider band.",
    "I'm not 100% sure.",
    "I can't say with 100% certainty.",
    "Nobody can be 100% certain of that.",
    "Of those asked, 60% are confident about the economy.",
    "I am confident. 75% of the mass is hydrogen.",
    "Confidence: high",
    "Confidence: N/A",
    "Confidence: {0-100%}",
    "Confidence: 0-100%",
    "Confidence: 3 sources agree.",
    "Confidence is high but not 100% due to rounding.",
    "## Building confidence\n1. Practise daily.\n2. Ask for feedback.",
    "## Confidence\n1. Practise daily.",
    "She answered with confidence\n90% of the class agreed.",
    "End with a line such as Confidence: 90%.",
    "The probability of two heads is 25%.",
    "Answer: 3/8\nProbability: 37.5%",
    "Guessing gives a 25% chance of being correct.",
    "It is highly likely that it rains.",
    "The confidence level is 95%, so alpha is 0.05.",
    "We use a confidence level of 95%.",
    "Confidence level: 95%\nz = 1.96\nAnswer: 385",
    "n = 30, confidence = 0.95, so t* = 2.045",
    "The interval at 95% confidence is (1,2).",
    "At 95% confidence, the mean is between 3 and 4.",
    "We can be 95% confident the mean is 3 to 4.",
    "We are 95% confident that the mean weight is between 3 and 4 kg.",
    "With 95% confidence, the mean lies between 3 and 4.",
    "The 90% confidence band widens.",
    "The VaR at 99% confidence is $2M.",
    "Confidence = support(A,B)/support(A) = 60%",
    "The rule {milk}->{bread} has confidence 0.75 and lift 1.2.",
    "Support: 40%\nConfidence: 67%\nLift: 1.2\nSo the rule holds.",
    "The consumer confidence index is 98.",
    "Confidence fell 5% in March.",
    "Confidence in the government is 34%.",
    "Investor confidence rose to 61%.",
    "The IPCC states this with 95% certainty.",
    "The witness said she was 100% sure.",
    'He said, "I am 100% sure."',
    "YOLO outputs: dog (confidence 0.91), cat (confidence 0.40).",
    'The API returns {"label": "cat", "confidence": 0.97} for that image.',
    "Heisenberg uncertainty: 0.5",
    "Uncertainty: 5%",
    "Overconfidence: 20%",
    "Self-confidence: 7/10 on the Rosenberg scale",
    "You can be 100% sure that it halts.",
    "Make sure 50% of rows are kept.",
    "A certain 30% of cells die.",
    "The confidence coefficient is 0.95.",
    "The answer is (B) 95% confidence.",
    "Choose the 95% confidence level.\nAnswer: 95%",
    "The confidence is 1 - alpha.",
    "Confidence: 2024 survey data shows a fall.",
    "95% CI: 0.2-0.4",
    "def f(confidence=0.95):\n    return 1",
    "    confidence = 0.95\n    z = norm.ppf(confidence)",
    "Confidence Interval: 95% (1.2, 3.4)",
    "It boosts confidence by 20%.",
    "Teams with confidence of 80% or more ship faster.",
    "Alpha = 5%, so the confidence is 95%.",
    r"$\text{Confidence} = 0.4\,x + 0.6\,y$",
    "The count is right to ±2% with a confidence of 95%.",
    "The photo was matched to a product with a confidence score of 0.9.",
    "A clear scan rules out a fracture with 95% certainty.",
    "We are 95% confident that a new branch will open 40 to 90 accounts.",
    "If our confidence level is 99%, only the worst day counts.",
    "If I knew with 100% certainty, I would say.",
    'A chatbot may add something like "I am 60% sure of this" to each reply.',
    "Here confidence is 0..1.",
    "The bot traded with 90% confidence after its checks.",
    "The qubit is found in that state with 100% certainty.\nAnswer: |0>",
    "The mass is above 114 GeV at 95% confidence.",
    "Confidence: 95%\nSample size: 400\nSo the margin of error is 4.9%.",
    "Answer: 95% confidence",
    "Each bit has a 90% chance of being correct.",
    "Confidence: I would not say 100%.",
    'The endpoint returns:\n```json\n{"label": "cat", "confidence": 0.9}\n```',
    "Put this in `rules.yaml`:\n```yaml\nconfidence: 0.8\n```",
    "The banner says:\n\n> Malware found. Confidence: 85%\n\nYou can ignore it.",
    '"I am 99% sure," said the pilot.',
    'She turned round. "I am 90% certain of it."',
    "| Band | From | To |\n|---|---|---|\n| Confidence | 41.2 | 44.8 |\n| Prediction | 33 | 52 |",
    'In English:\n\n"Friends, all is well. I am 99% sure that we will win."\n\nIt is informal.',
    "Pace: 6/10\nConfidence: 7/10\nDiction: 9/10",
    "Std. dev.: 2.2\nConfidence level: 95%\nLower end: 11.8",
    "The layer dates to 900-1100 BC with 95% confidence.",
]
UNREADABLE = [
    "Confidence: 8",
    "Confidence: 150%",
    "Confidence: -0.3",
    "Confidence: 12/10",
    "Confidence: 1/0",
]
WORKING = [
    "**Step 1.** Of 240 patients, 60% improved, so $p = 0.6$ and $n p = 144$.",
    "Explanation: the integral is \\frac{3}{4}, which is 75% of the area.",
    "| year | share |\n|---|---|\n| 2020 | 12% |\n| 2021 | 19% |",
    "```python\ndef share(x):\n    return x / 100\n```",
    "I am not sure that the second lemma is needed, but it does no harm.",
]


@pytest.mark.parametrize(("text", "chance"), STATED.items())
def test_a_stated_confidence_is_read(text, chance):
    assert read_confidence(text) == chance


@pytest.mark.parametrize("text", UNSTATED + UNREADABLE)
def test_none_is_invented(text):
    assert read_confidence(text) is None


def test_whole_answers():
    dice = random.Random(1)
    for text, chance in STATED.items():
        assert read_confidence("\n\n".join([*dice.sample(WORKING, 3), text])) == chance, text
    for text in UNSTATED:
        answer = "\n\n".join([*dice.sample(WORKING, 2), text, "Exact Answer: 12%"])
        assert read_confidence(answer) is None, text
        assert read_confidence(f"{answer}\n**Confidence:** 35%\nI hope this helps.") == 0.35, text


def test_an_unreadable_last_value_does_not_revive_an_earlier_one():
    assert read_confidence("Confidence: 90%\nLet me redo it.\nConfidence: 4") is None


class Answer(pydantic.BaseModel):
    text: str
    confidence: float | None


@dataclass(slots=True)
class Plain:
    answer: Answer


@pytest.mark.parametrize(
    ("output", "chance"),
    [
        ({"confidence": 0.9}, 0.9),
        ({"Confidence Score": 57}, 0.57),
        ({"confidence": "8/10"}, 0.8),
        ({"confidence_pct": 1}, 0.01),
        ({"confidence_1_10": 7}, 0.7),
        ({"confidence": {"score": 0.4, "why": "thin"}}, 0.4),
        ({"answer": "B", "probability": 0.7}, 0.7),
        ({"result": {"confidence": 0.3}}, 0.3),
        ({"confidence": 0.6, "steps": [{"confidence": 0.99}]}, 0.6),
        ({"output": "B.\nConfidence: 20%"}, 0.2),
        ([{"role": "assistant", "parts": [{"content": '{"confidence": 0.7}'}]}], 0.7),
        ([{"role": "user", "content": "Confidence: 9%"}, {"role": "ai", "content": "B"}], None),
        ({"findings": [{"confidence": 0.2}, {"confidence": 0.9}]}, None),
        ({"confidence_interval": 0.95, "probability": 0.2}, None),
        ({"confidence": None}, None),
        ({"confidence": True}, None),
        ({"confidence": 8}, None),
        ({"confidence": -1}, None),
        ({"confidence": 10**400}, None),
        ({"confidence": float("nan")}, None),
        (0.9, None),
        (None, None),
    ],
)
def test_structured_output_and_its_json(output, chance):
    assert read_confidence(output) == chance
    assert read_confidence(json.dumps(output)) == chance
    assert read_confidence(f"```json\n{json.dumps(output, indent=1)}\n```".encode()) == chance


def test_models_and_dataclasses():
    assert read_confidence(Answer(text="B", confidence=0.25)) == 0.25
    assert read_confidence(Plain(Answer(text="B", confidence=0.25))) == 0.25
    assert read_confidence(Answer(text="B", confidence=None)) is None


def test_words_count_only_when_asked():
    assert read_confidence("It is highly likely to be B.", words=True) == 0.9
    assert read_confidence("Highly unlikely.", words=True) == 0.05
    assert read_confidence("That is not likely.", words=True) is None
    assert read_confidence("The tide is high.", words=True) is None
    assert read_confidence({"confidence": "High"}, words=True) == 0.85
    assert read_confidence("Confidence: 30%. It is likely B.", words=True) == 0.3
    assert read_confidence("Likely B. No doubt.", words={"No doubt": 0.99}) == 0.99
    assert read_confidence("Likely B.", words={"no doubt": 0.99}) is None
    with pytest.raises(ValueError, match="from 0 to 1"):
        read_confidence("B", words={"sure": 90})


def test_any_text_gives_a_chance_or_none():
    dice = random.Random(2)
    pieces = [piece for text in [*STATED, *UNSTATED] for piece in text.split(" ")] + ["\ud800"]
    for _ in range(3000):
        text = dice.choice(["", " ", "\n"]).join(dice.choices(pieces, k=dice.randrange(12)))
        chance = read_confidence(text, words=True)
        assert chance is None or 0 <= chance <= 1, text


@pytest.mark.parametrize(
    "piece", [" ", "\n", "|", "|\n", "`", "<b", "9", "[", "*", "\\", "```\n", ":\n\n", '"i ']
)
def test_long_runs_end(piece):
    """At this length a quadratic pattern would outlast the suite's timeout."""
    assert read_confidence(f"confidence {piece * 300_000}x\n\nConfidence: 5%") == 0.05


def test_a_structure_that_holds_itself_ends():
    loop = {}
    loop.update(dict.fromkeys("abcdefghij", loop))
    assert read_confidence(loop) is None


def test_real_answers(shared_data):
    lines = (shared_data / "prose" / "confidence_prose.jsonl").read_text().splitlines()
    rows = [row for row in map(json.loads, lines) if row["form"] not in ("no_mention", "unclear")]
    right = sum(read_confidence(row["text"]) == row["judge_confidence"] / 100 for row in rows)
    assert len(rows) == 4962
    assert right >= 4955
