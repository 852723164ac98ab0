"""Everything that Retinue says in a chat or the room exists in Chinese, and nobody else's words are changed."""

import re
from string import Formatter

import pytest

from retinue.domain.text.chinese import SENTENCES, WORDS
from retinue.domain.text.phrases import PHRASES
from retinue.domain.text.translation import Entry
from retinue.domain.text.voice import Voice
from tests.domain.text import sentences

CHINESE = re.compile("[\u4e00-\u9fff：]")
zh, en = Voice("zh"), Voice("en")


def shape(english):
    return sentences.shape("{}".join(Entry.of(english, "").fixed))


def placeholders(text):
    return sorted({name for _, name, _, _ in Formatter().parse(text) if name})


def test_every_sentence_for_people_has_its_chinese():
    """Add the ones listed to `retinue/domain/text/chinese/`."""
    known = set(map(shape, SENTENCES | WORDS))

    def translated(english):
        said = zh.say(english.replace("{}", "7"))
        return english in known or (CHINESE.search(said) and not re.search(r"[a-z]+ [a-z]+ [a-z]+", said))

    missing = [f"{place}: {english!r}" for english, place in sentences.spoken().items() if not translated(english)]
    assert not missing, "\n".join(missing)


def test_no_translation_has_outlived_its_sentence():
    source = "\n".join(sentences.written())
    parts = ((english, part) for english in SENTENCES for part in re.split(r"\{\}|\n", shape(english)))
    assert {english for english, part in parts if part.strip(" .:") not in source} == set()


def test_each_translation_is_chinese_and_has_the_placeholders_of_its_english():
    pairs = [*PHRASES.values(), *SENTENCES.items(), *WORDS.items()]
    assert [english for english, chinese in pairs if placeholders(english) != placeholders(chinese)] == []
    worded = [(english, chinese) for english, chinese in pairs if re.search(r"[a-z]{2} [a-z]{2}", shape(english))]
    assert [english for english, chinese in worded if not CHINESE.search(chinese)] == []


def test_each_sentence_is_told_from_all_the_others():
    def filled(text, values):
        return "".join(fixed + values.get(name, "") for fixed, name, _, _ in Formatter().parse(text))

    for english, chinese in SENTENCES.items():
        kinds = Entry.of(english, chinese).placeholders
        given = {name: "open" if kind == "word" else "" if name == "guess" else f"<{name}>" for name, kind in kinds}
        shown = {name: WORDS.get(value, value) for name, value in given.items()}
        assert zh.say(filled(english, given)) == filled(chinese, shown), english
        assert en.say(f"{filled(english, given)}\na:b") == f"{filled(english, given)}\na:b"


@pytest.mark.parametrize(
    ("english", "chinese"),
    [
        ("t-1 is already cancelled, so there is nothing to stop.", "t-1 已取消，无需停止。"),
        (
            "Open work (1), policy keep:\n- b-1  open  Remove it.\nTeam memory (0); this note is kept as team.",
            "未完成的工作（1），处理方式：保留\n- b-1  待处理  Remove it.\n团队记忆（0）；本说明保存为团队记忆。",
        ),
        (
            "Receipt for t-1 (coder, A, b): completed. Outcome: changed.\nPassed: make\nFiles changed: a\n"
            "Its report:\nRemove it.",
            "t-1（coder，A, b）的回执：已完成。结果：有改动。\n通过：make\n改动的文件：a\n报告：\nRemove it.",
        ),
        (
            "Correct the arguments and ask again: size is missing; target must be one of a, b.",
            "请修正参数后重新发起：缺少 size；target 必须是以下之一：a, b。",
        ),
        (
            "T holds no usable credential. Copy all of it from the app's basic settings.",
            "T 中没有可用的凭据，请从这里完整复制：应用的基本设置。",
        ),
        ("ops rejected the task.", "ops 退回了任务。"),
        ("ops rejected the task. Remove it.", "ops 退回了任务。Remove it."),
        (
            "t-1 cannot be woken: chat:7 is no longer admitted. Ask again to open a new Ticket.",
            "t-1 无法继续：chat 用户 7 已不再获准使用。请重新提出请求，开启新工单。",
        ),
        (
            "The check fails just as it does without this work.\nThe check `a. b` exited with 1:\nThis is blank.\n{x}",
            "检查失败，但没有这项改动时也同样失败。\n检查 `a. b` 的退出码为 1：\nThis is blank.\n{x}",
        ),
        (
            "team.yml has 1 problem:\n  line 3, entry: There is no node 'x'. Did you mean 'y'? "
            "Name a node that this file defines, or define this one.",
            "team.yml 有 1 个问题：\n  第 3 行，entry：没有节点 'x'。你是指 'y' 吗？"
            "请指定本文件中已定义的节点，或定义它。",
        ),
    ],
)
def test_sentences_are_translated_inside_one_another_and_their_values_are_kept(english, chinese):
    assert zh.say(english) == zh.word(english) == chinese


@pytest.mark.parametrize(
    "words",
    ["", " \n", "failed", "Unable to continue", "I could not. Remove it.", "The agent could not start", "没有权限 {0}"],
)
def test_anyone_elses_words_are_left_alone(words):
    assert zh.say(words) == en.say(words) == words


def test_a_text_made_to_nest_without_end_is_given_up_on():
    text = "Do not repeat this failure: The policy changed in version 1: x. " * 2000
    assert zh.say(text).count("x") == 2000
