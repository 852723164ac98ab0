"""A team that has chosen Chinese is spoken to in Chinese, while its agents and the API still get English."""

import re

import pytest

from retinue.domain.errors import Blocked, Refused
from retinue.domain.text import prompts
from retinue.operations.admin import views
from retinue.operations.intake import receive
from retinue.operations.messages import results
from retinue.operations.tickets import children, follow_ups, steps, tool_approvals
from retinue.operations.tools import catalog
from tests.operations.conftest import POLICY

TEAM = {
    "org": "总部",
    "entry": "程序员",
    "nodes": [{"id": "总部", "kind": "org", "orchestratorPosition": "主管"}],
    "positions": [
        {"id": "主管", "occupant": {"kind": "human", "im": {"channel": "telegram", "userId": "1"}}},
        {"id": "设计", "teamId": "总部", "occupant": {"kind": "human", "im": {"channel": "telegram", "userId": "2"}}},
        {"id": "程序员", "teamId": "总部", "occupant": {"kind": "agent", "preset": "coder"}},
    ],
    "names": {"甲": "telegram:1", "乙": "telegram:2", "丙": "telegram:3"},
    "policy": POLICY | {"language": "zh"},
}
# Ids, commands, and what has to be typed as it is.
NOT_WORDS = re.compile(r"\b[a-z]-\w{8}\b|/\w+|`.*?`|team\.yml|\b(id|coder|tokens?|reassign)\b|\(\w+:\w+\)")


@pytest.fixture
def desk(desk):
    desk.configure(**TEAM)
    return desk


def english_in(text):
    return re.findall(r"[A-Za-z]{2,}", NOT_WORDS.sub("", text))


def answer(desk, text, user=1):
    before = desk.said(user)
    desk.hear(text, user=user)
    return desk.said(user).removeprefix(before).strip()


def test_commands_are_answered_and_refused_in_chinese(desk):
    id = desk.hear("改标题", chat=-5)
    desk.turn(id, (catalog.AskPerson, {"question": "哪一个？"}))
    for text, user, expected in [
        ("/status", 1, f"{id} · 程序员 · 需要答复 (甲) · 改标题"),
        ("/team", 1, "设计：乙，0 项进行中"),
        (f"/team {id}", 1, "需要答复"),
        ("/task 设计 画图", 1, "待处理  设计  画图"),
        ("/tasks", 2, "画图"),
        ("/send 程序员 你好", 1, "主管 给 程序员 的留言"),
        ("/remember org 周五不发布", 1, "整个组织  甲 的记录"),
        ("/memory", 1, "周五不发布"),
        ("/announce org 放假", 1, "已向 2 个岗位发布公告。"),
        ("/run", 1, "甲 (telegram:1)"),
        ("/stop t-00000000", 1, "没有工单 t-00000000"),
        (f"/stop {id}", 3, f"只有请求人、上级或所有者可以停止 {id}"),
        ("/mail", 3, "丙 没有岗位"),
        ("/task 没有 画图", 1, "没有 不是岗位"),
        ("/task 设计", 1, "标题：缺少此项。请填写。\n格式：/task 负责人 标题"),
        ("/announce team 放假", 2, "只有负责人可以向团队发布公告"),
        ("/replace 程序员 telegram:3", 1, "程序员 的交接：智能体 coder → 丙。"),
    ]:
        said = answer(desk, text, user)
        assert expected in said, text
        assert set(english_in(said)) <= {"retinue", "yml", "telegram"}, text


def test_a_cause_is_chinese_on_its_card_and_english_in_the_store(desk):
    id = desk.hear("改标题")
    cause = "team.yml no longer has the repository 应用; put it back under `repositories`."
    desk.do(steps.handle_obstacle, desk.ticket(id), Blocked(cause))
    assert "team.yml 中已没有仓库 应用" in desk.said()
    assert desk.inbox[0].subject.cause == cause


def test_a_persons_task_and_its_failure_are_in_chinese(desk):
    desk.configure(**TEAM | {"entry": "设计"})
    id = desk.hear("画图", user=3)
    desk.look(id)
    desk.hear(f"/answer {desk.inbox[0].id} 退回：没空", user=2)
    desk.look(id)
    assert "设计 退回了任务。没空" in desk.said(1)
    assert desk.ticket(id).attempt.failure == "设计 rejected the task. 没空"
    desk.hear(f"/answer {desk.inbox[0].id} 放弃")
    desk.look(id)
    assert "甲 决定放弃。设计 退回了任务。没空" in desk.said(3)
    assert english_in("\n".join(desk.said(user) for user in (1, 2, 3))) == []

    with pytest.raises(Refused, match="is already failed") as refusal:
        desk.do(follow_ups.stop, id, "telegram:1")
    assert (refusal.value.code, desk.do(views.show, id).state) == ("TICKET_ENDED", "failed")


def test_a_person_reads_the_summary_of_a_pruned_task_in_chinese(desk):
    desk.configure(**TEAM | {"entry": "设计"})
    desk.look(id := desk.hear("画图", user=3))
    ended = desk.ticket(id).but(state="completed", result="画好了")
    said = desk.do(lambda tx: [*map(tx.voice.say, prompts.after_pruning(ended).split(prompts.brief(ended.brief)))])
    assert (english_in("".join(said)), "画好了" in said[1]) == ([], True)


def test_a_briefs_headings_are_translated_for_a_person_and_its_words_are_not(desk):
    desk.configure(**TEAM | {"entry": "设计"})
    desk.look(desk.do(receive.ask, receive.Ask(text="Remove it.", protect=("a.txt",))).id)
    assert "Remove it.\n\n受保护的文件（不得改动）:\n- a.txt" in desk.said(2)


def test_a_mistake_in_a_command_is_told_without_a_pattern_or_a_librarys_words(desk):
    desk.configure(**TEAM | {"policy": POLICY})
    assert answer(desk, "/remember tema hello") == (
        "level: 'tema' is not one of the choices. Did you mean 'team'? Use one of these: private, team or org.\n"
        "Type it as: /remember LEVEL CONTENT"
    )
    assert answer(desk, "/replace 设计 two words").startswith("occupant: This is not in the right form.")


def test_an_approval_a_quoted_request_and_an_undelivered_message_are_in_chinese(desk):
    id = desk.hear("", user=2, quoted="发布")
    desk.turn(id, (catalog.RunAction, {"name": "deploy", "arguments": {"target": "a"}}))
    assert desk.ticket(id).title == "按引用的内容去做。"
    assert '命令: ["true"]\n参数: {"target": "a"}' in desk.said(1)

    card = next(effect for effect in desk.do(lambda tx: tx.effects.pending()) if effect.request)
    for address in card.address, card.address.but(peer="-5", direct=False):
        card = desk.do(results.give_up, card.but(state="failed", address=address, error="403"))
    notes = [desk.do(lambda tx, note: tx.voice.say(note), note) for note in desk.do(views.show, id).undelivered]
    assert [note.lower() for note in notes] == ["收件人是 甲。403", "发往 telegram 上的一个会话。403"]


def test_a_tool_calls_card_is_in_chinese_and_its_grant_is_not(desk):
    id = desk.hear("记下来")
    shown = 'server: "notes"\ntool: "add"\narguments: {"text": "x\\ntool: y"}'
    assert not desk.do(tool_approvals.use, id, "call", shown)
    assert '服务器: "notes"\n工具: "add"\n参数: {"text": "x\\ntool: y"}' in desk.said()
    assert desk.inbox[0].subject.shown == shown


def test_the_alarm_names_a_conversation_in_words(desk):
    desk.hear("改标题", chat=-5)
    [effect] = desk.do(lambda tx: tx.effects.pending())
    for peer, topic, words in ("-5", "77", "telegram 上的一个群"), ("acme/app", "12", "acme/app#12"):
        address = effect.address.but(peer=peer, topic=topic)
        effect = desk.do(results.give_up, effect.but(state="failed", address=address, error="403"))
        assert f"发往 {words} 的消息未能送达" in desk.said().lower()
    assert "-5" not in desk.said().replace(effect.ticket, "")
    assert effect.message.language == "zh"


def test_a_receipt_is_in_chinese_though_its_title_is_the_whole_brief(desk):
    desk.configure(**TEAM | {"entry": "主管"})
    desk.look(id := desk.hear("画图", user=3))
    desk.hear(f"/delegate {desk.inbox[0].id} 程序员")
    desk.look(id)
    desk.turn(desk.children(id)[0], says="好了", state="answered")
    desk.do(lambda tx: children.take_receipts(tx, tx.tickets.get(id), children.unread_receipts(tx, tx.tickets.get(id))))
    desk.look(id)
    assert "（程序员，画图）的回执：已完成。" in desk.said(1)
