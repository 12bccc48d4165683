import numpy as np
import pytest

from vlascope.policies.openha import grammar
from vlascope.worlds import keyboard


@pytest.mark.parametrize(
    ("text", "camera", "buttons", "malformed"),
    [
        (
            "move(19, -4) and press(w, left.control) and click(left)",
            [-0.6, 2.85],
            {"forward", "sprint", "attack"},
            False,
        ),
        ("move('3.0', '0.0') and click('left')", [0, 0.45], {"attack"}, False),
        ("move(1, 0), click(left)", [0, 0.15], set(), True),
        ("click(left) and no_op", [0, 0], set(), True),
        ("move(5000, 0)", [0, 750], set(), False),
        ("move(dx='4.0', dy='-1.0') and keyDown(keys=(keyboard.left.control, keyboard.w))", [0, 0], set(), True),
        ("move(0, 0) and press()", [0, 0], set(), False),
        ("no_op", [0, 0], set(), False),
        ("press(w, z)", [0, 0], {"forward"}, True),
        ("move(1e999, 0) and press(w)", [0, 0], set(), True),
        ("press(s)\nclick(left)", [0, 0], {"back"}, False),
        ("press(s) Action: click(right)", [0, 0], {"use"}, False),
        ("", [0, 0], set(), True),
    ],
)
def test_the_parser_gives_upstreams_actions(text, camera, buttons, malformed):
    action, lost = grammar.parse(f"Grounding: Mine \n, Action: {text}")
    assert (keyboard.pressed(action), lost) == (buttons, malformed)
    np.testing.assert_allclose(action[[keyboard.PITCH, keyboard.YAW]], camera)


def test_a_reply_without_an_action_idles_and_is_counted():
    action, malformed = grammar.parse("Grounding: Mine move(3, 4) and click(left)")
    assert malformed
    assert not action.any()


def test_any_well_formed_action_comes_back_and_any_damaged_one_is_safe():
    rng = np.random.default_rng(0)
    for _ in range(500):
        right, down = rng.integers(-400, 400, 2)
        keys = [*rng.choice([*grammar.KEYS], rng.integers(4), replace=False)]
        clicks, quote = [*rng.choice(["left", "right"], rng.integers(3), replace=False)], rng.choice(["", "'"])
        pieces = [
            f"move({quote}{right}{quote}, {quote}{down}{quote})",
            f"press({', '.join(quote + key + quote for key in keys)})",
        ]
        pieces += [f"click({quote}{side}{quote})" for side in clicks]
        reply = "Grounding: Kill \n, Action: " + " and ".join(rng.permutation(pieces))
        buttons = {grammar.KEYS[key] for key in keys} | {{"left": "attack", "right": "use"}[side] for side in clicks}
        action, malformed = grammar.parse(reply)
        np.testing.assert_allclose(action, keyboard.action_of(buttons, 0.15 * down, 0.15 * right))
        assert not malformed

        cut = rng.integers(len(reply))
        action, malformed = grammar.parse(reply[:cut] + str(rng.choice([*"(),'e-"])) + reply[cut + 1 :])
        assert np.isfinite(action).all()
        # Damage that goes unflagged can only have changed a number or swapped one key for another.
        assert malformed or abs(len(keyboard.pressed(action)) - len(buttons)) <= 1


def test_the_verb_and_the_click_decision_are_found():
    assert [*map(grammar.verb_of, ["Grounding: Mine <", "Grounding: Mined", "Grounding: no-op"])] == [
        "Mine",
        "other",
        "other",
    ]
    assert grammar.awaits_click("Grounding: Mine \n, Action: move(0, 0) and press(w)")
    assert not grammar.awaits_click("Grounding: Mine press() \n, Action: move(0, 0) and press(w")
