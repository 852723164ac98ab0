"""Retinue's own chat text, in English and Chinese."""

from retinue.domain.values import Language

PHRASES: dict[str, tuple[str, str]] = {
    # A Ticket's life
    "accepted": ("On it: {ticket}, with {position}.", "收到：{ticket}，由 {position} 处理。"),
    "noted": ("Passed on to {ticket}.", "已转给 {ticket}。"),
    "changed title": ("Done: {title}", "已完成：{title}"),
    "answered title": ("Answered: {title}", "已答复：{title}"),
    "nothing title": ("Nothing changed: {title}", "未作改动：{title}"),
    "unchecked title": ("Delivered unchecked: {title}", "已交付，未通过检查：{title}"),
    "undeclared": (
        "Nothing was changed. The agent said only this:",
        "没有改动任何文件。智能体只给出了以下说明：",
    ),
    "files in room": (
        "Not attached here, but in the team room: {files}",
        "以下文件未能附在此处，请到团队空间下载：{files}",
    ),
    "unsent secret": (
        "Not sent, since it seems to hold a key or a password: {files}",
        "以下文件疑似含有密钥或密码，未发送：{files}",
    ),
    "unsent file": (
        "Not sent, since it is over {mb} MB, too many files, or still being written: {files}. Reply to ask for a part.",
        "以下文件超过 {mb} MB、数量过多或仍在写入，未发送：{files}。可回复索取其中一部分。",
    ),
    "no such file": ("{ticket} has no such file.", "{ticket} 没有这个文件。"),
    "unfinished": ("The agent had not finished.", "智能体尚未完成。"),
    "nothing to deliver": (
        "{who} asked for the work as it is, and this part had changed no files.",
        "{who} 要求按现状交付，但这部分没有改动任何文件。",
    ),
    "failed": ("Failed: {title}", "未完成：{title}"),
    "open title": ("Ready for review: {title}", "等待评审：{title}"),
    "merged title": ("Merged: {title}", "已合并：{title}"),
    "closed title": ("Closed: {title}", "已关闭：{title}"),
    "merged": ("The pull request was merged by {who}.", "{who} 合并了该 PR。"),
    "closed": ("The pull request was closed by {who}, without merging.", "{who} 关闭了该 PR，未合并。"),
    "reopened": ("The pull request was reopened by {who}.", "{who} 重新打开了该 PR。"),
    "lapsed": (
        "{ticket} no longer follows reviews or checks, because team.yml no longer allows its request. "
        "Mention me to open a new Ticket.",
        "{ticket} 的授权已失效，不再跟进评审和检查。如需继续，请重新 @ 我。",
    ),
    "card fork": ("Push a fork's commits to this repository?", "将来自 fork 的提交推送到本仓库吗？"),
    "fork": (
        "The change builds on a fork. On a branch here, CI runs that code with this repository's secrets. Its commit:",
        "这项改动基于 fork。推送到本仓库后，CI 会带着本仓库的密钥运行这些代码。提交：",
    ),
    "cut short": ("Later work on it was stopped, and is not included.", "其后的工作已停止，未包含在内。"),
    "machine rounds": (
        "Checks or bots still report problems with {ticket} after {rounds} rounds. Reply to say what to do next.",
        "{ticket} 经过 {rounds} 轮修改，检查或机器人仍有异议，请人工指示。",
    ),
    "conflict rounds": (
        "{ticket} conflicts with its base again, and has used its {rounds} rounds. Reply to have that resolved.",
        "{ticket} 再次与基础分支冲突，且已用完 {rounds} 轮。回复即可继续解决。",
    ),
    "base replaced": (
        "The base branch {old} has been deleted, and the pull request now goes to {new}.",
        "基础分支 {old} 已被删除，该 PR 现在指向 {new}。",
    ),
    "backport of a fork": (
        "This pull request comes from a fork. Merge it first, then ask for the backport again.",
        "该 PR 来自 fork，请先合并，再重新请求回合。",
    ),
    "later commits": ("Added since this was written:", "此后新增的提交："),
    "other delivery": ("Part of the same change, in {repository}:", "同一项改动在 {repository} 中的部分："),
    "other branch": (
        "Part of the same change: branch {branch} in {repository}.",
        "同一项改动的一部分：{repository} 的分支 {branch}。",
    ),
    "pushed": ("Pushed as {commit}.", "已推送：{commit}。"),
    "automated": ("Automated by Retinue", "由 Retinue 自动生成"),
    "in reply": ("In reply to [this thread]({url}):", "回复[这条讨论]({url})："),
    "duplicate": ("A duplicate of #{number}.", "与 #{number} 重复。"),
    "line": ("line {last}", "第 {last} 行"),
    "lines": ("lines {first}-{last}", "第 {first}-{last} 行"),
    "on lines": ("On {lines}:", "关于{lines}："),
    "at commit": ("{place} at {commit}", "{place}（提交 {commit}）"),
    "suggestion": ("Suggestion for {lines}:", "对{lines}的建议："),
    "suggestion to blank": ("Suggestion: blank {lines}.", "建议：清空{lines}。"),
    "suggestion to delete": ("Suggestion: delete {lines}.", "建议：删除{lines}。"),
    "review pass": ("Review: no objections", "评审：没有异议"),
    "review conditional": ("Review: sound, with conditions", "评审：有条件通过"),
    "review fail": ("Review: changes are needed", "评审：需要修改"),
    "review None": ("Review, with no verdict", "评审（未给出结论）"),
    "review since": ("It covers what is new since {commit}.", "只评审了 {commit} 之后的改动。"),
    "nothing new": (
        "Nothing is new since my review of {commit}. For another, say what to look for.",
        "自上次评审（{commit}）以来没有新改动。如需再次评审，请说明关注点。",
    ),
    "cancelled": ("Stopped: {title}", "已停止：{title}"),
    "branch": (
        "Branch {branch} at {commit}, {files} file(s) changed against {base}.",
        "分支 {branch}，提交 {commit}，相对 {base} 改动 {files} 个文件。",
    ),
    "tests changed": ("Test files changed: {files}", "改动的测试文件：{files}"),
    "proof passed after None": ("Passed: {command}", "通过：{command}"),
    "proof passed after passed": ("Passed, as it did before: {command}", "通过（改动前也通过）：{command}"),
    "proof passed after failed": ("Passed, where it failed before: {command}", "通过（改动前失败）：{command}"),
    "proof failed after None": ("Failed: {command}", "失败：{command}"),
    "proof failed after passed": ("Failed, where it passed before: {command}", "失败（改动前通过）：{command}"),
    "proof failed after failed": ("Failed, as it did before: {command}", "失败（改动前也失败）：{command}"),
    "proof flaky": ("Flaky, passing only on a rerun: {command}", "不稳定，重跑后才通过：{command}"),
    "proof excused": (
        "Still fails as it did before, which this trial does not count: {command}",
        "仍然失败，与改动前相同，本次试炼不计此项：{command}",
    ),
    "proof accepted": (
        "Still fails as it did before, which a person has accepted: {command}",
        "仍然失败，与改动前相同，此前已获人工接受：{command}",
    ),
    "tests fixed": ("Fixed: {names}", "已修复：{names}"),
    "tests newly_failing": ("Newly failing: {names}", "新增失败：{names}"),
    "tests failing_before": ("Failing before, and still: {names}", "改动前后均失败：{names}"),
    "tests skipped": ("Now skipped: {names}", "现被跳过：{names}"),
    "tests gone": ("Gone: {names}", "已不存在：{names}"),
    "original failed": (
        "It passes only with its own changes to the tests, so read those: {files}",
        "仅在改动测试后才通过，请审阅这些改动：{files}",
    ),
    "original passed": (
        "Test files changed, and it passes with the original ones too: {files}",
        "测试文件有改动，使用原有测试同样通过：{files}",
    ),
    "new tests failed": ("Its new tests fail without the change.", "新测试在没有这项改动时会失败。"),
    "new tests passed": ("Its new tests pass without the change too.", "新测试在没有这项改动时也能通过。"),
    "review": ("Review by {who}: {verdict}.", "{who} 的评审：{verdict}。"),
    "earlier review": (
        "Review by {who}, before the latest change: {verdict}.",
        "{who} 的评审（在最近一次改动之前）：{verdict}。",
    ),
    "verdict pass": ("pass", "通过"),
    "verdict conditional": ("conditional", "有条件通过"),
    "verdict fail": ("fail", "不通过"),
    "warning unchecked": (
        "Unchecked: its checks have not passed, and it is delivered on the word of {subjects}.",
        "未通过检查，依 {subjects} 的要求交付。",
    ),
    "unchanged": ("No files changed.", "没有改动任何文件。"),
    "unchecked": ("No check was set for this change.", "这项改动没有设置检查。"),
    "and more": ("and {count} more", "另有 {count} 个"),
    "warning secret": ("Left out, as a likely secret: {subjects}", "疑似密钥，未提交：{subjects}"),
    "warning too large": ("Left out, as larger than {mb} MB: {subjects}", "超过 {mb} MB，未提交：{subjects}"),
    "warning installed": ("Left out, as installed or built: {subjects}", "属于安装或构建产物，未提交：{subjects}"),
    "warning ignored": ("Left out, as ignored by git: {subjects}", "已被 git 忽略，未提交：{subjects}"),
    "warning clone": (
        "Left out, as a clone of another repository and not a submodule: {subjects}",
        "是其他仓库的克隆而非子模块，未提交：{subjects}",
    ),
    "warning submodule": (
        "Changes inside a submodule were left out; ask for them in its own repository: {subjects}",
        "子模块内的改动未提交，请在该子模块自己的仓库中另提请求：{subjects}",
    ),
    "warning stash": ("Left out: changes that are still in {subjects}", "未提交：仍保存在 {subjects} 中的改动"),
    "warning forced": ("Added, although git ignores it: {subjects}", "虽被 git 忽略，仍已提交：{subjects}"),
    "warning tool wrote": (
        "Included, although setting up the repository also writes it: {subjects}",
        "已提交，但准备仓库时也会生成或改写此文件：{subjects}",
    ),
    "warning not fetched": (
        "A submodule or LFS file could not be fetched, and was missing during the work: {subjects}",
        "子模块或 LFS 文件无法获取，工作期间缺失：{subjects}",
    ),
    "warning not prepared": (
        "The command that Retinue found to set up this repository fails: {subjects}",
        "Retinue 找到的仓库准备命令执行失败：{subjects}",
    ),
    "warning cannot verify": (
        "The check that Retinue found cannot run here, with or without this change: {subjects}",
        "Retinue 找到的检查命令在改动前后都无法运行：{subjects}",
    ),
    "warning proposed": (
        "The agent chose this command itself, to set up or check the work: {subjects}",
        "此命令由智能体自行选定，用于准备或检查：{subjects}",
    ),
    "warning base gone": (
        "The base branch {subjects} has been deleted. The work is kept on its own branch.",
        "基础分支 {subjects} 已被删除，工作仍保留在自己的分支上。",
    ),
    "warning base rewritten": (
        "The base branch {subjects} was force-pushed or replaced, and this branch has commits that it no longer has. "
        "Retinue never forces a push: rebase the branch, or ask for the change again.",
        "基础分支 {subjects} 已被强制推送或更换，本分支含有它已没有的提交。"
        "Retinue 不会强制推送，请自行变基，或重新提出请求。",
    ),
    "warning new base": (
        "The base branch was force-pushed or replaced, so the work was moved onto {subjects} as it is now.",
        "基础分支已被强制推送或更换，工作已移到最新的 {subjects} 上。",
    ),
    "cost": ("{ticket} · {tokens:,} tokens · {price}", "{ticket} · {tokens:,} 个 token · {price}"),
    "tokens": ("{tokens:,} tokens", "{tokens:,} 个 token"),
    "label run": ("run", "命令"),
    "label arguments": ("arguments", "参数"),
    "label commit": ("commit", "提交"),
    "label server": ("server", "服务器"),
    "label at": ("at", "地址"),
    "label tool": ("tool", "工具"),
    "do as quoted": ("Do what the quoted text asks.", "按引用的内容去做。"),
    "unpriced": ("price unknown", "价格未知"),
    "stopped by": ("Stopped by {who}. {reason}", "{who} 停止了这项工作。{reason}"),
    "pushed before the stop": (
        "Commit {commit} had already been pushed to the branch {branch}.",
        "提交 {commit} 此前已推送到分支 {branch}。",
    ),
    "pushing at the stop": (
        "A push had already begun, so the branch {branch} may have commit {commit}.",
        "推送此前已经开始，分支 {branch} 上可能已有提交 {commit}。",
    ),
    "stopping": ("Stopping {ticket}.", "正在停止 {ticket}。"),
    "waits for": ("{ticket} is waiting for {people}.", "{ticket} 正在等待 {people}。"),
    "waits for you": ("{ticket} is waiting for you.", "{ticket} 正在等你处理。"),
    "given up": ("{who} gave up. {reason}", "{who} 决定放弃。{reason}"),
    "unanswered": ("Nobody answered in time; a reply wakes it. {reason}", "无人及时回复，回复即可继续。{reason}"),
    "owners asked": (
        "The owners have already been asked about this work. {reason}",
        "已就这项工作问过所有者。{reason}",
    ),
    "undeliverable": (
        "A message to {address} could not be delivered ({ticket}):",
        "发往 {address} 的消息未能送达（{ticket}）：",
    ),
    "low database": (
        "Retinue's database has only {gb} GB left of `database.maxGb`, and work stops when its disk is full. "
        "Make room there and raise that setting. `retinue prune` deletes old transcripts, whose space is then reused.",
        "Retinue 的数据库距离 `database.maxGb` 只剩 {gb} GB，磁盘写满后工作会停止。"
        "请腾出空间并调高该设置。`retinue prune` 会删除旧的对话记录，其空间随后会被重用。",
    ),
    "low disk": (
        "The disk that holds Retinue's home on {host} has only {gb} GB free, and work stops when it is full. "
        "Make room there, or delete old transcripts with `retinue prune`.",
        "{host} 上 Retinue 主目录所在的磁盘只剩 {gb} GB，写满后工作会停止。"
        "请腾出空间，或用 `retinue prune` 删除旧的对话记录。",
    ),
    "gap": (
        "Retinue was not listening to {channel} between {since} and {until} UTC. Messages from that time may be "
        "lost: whoever got no answer should write again.",
        "{since} 至 {until}（UTC）期间未接收 {channel} 的消息，其间的消息可能已丢失；未得到回复的请重新发送。",
    ),
    "gaps": (
        "Retinue lost its connection to {channel} {count} times between {since} and {until} UTC. Messages from that "
        "time may be lost: whoever got no answer should write again.",
        "{since} 至 {until}（UTC）期间与 {channel} 的连接中断了 {count} 次，消息可能已丢失；未得到回复的请重新发送。",
    ),
    "model slow": (
        "The model is slow or unavailable, so {ticket} is waiting for it. You will be told if this continues.",
        "模型响应缓慢或暂不可用，{ticket} 正在等待。如仍未恢复，会另行通知。",
    ),
    "unreadable": ("Could not read {name}: {reason}", "无法读取 {name}：{reason}"),
    "attached": ("Attached: {names}", "附件：{names}"),
    "partly readable": ("Could read only part of {name}: {reason}", "{name} 只能读取一部分：{reason}"),
    "file gone": ("It is no longer kept. Send it again.", "文件已不再保存，请重新发送。"),
    "upload too large": (
        "{name} is over {mb} MB; send a smaller file or a link.",
        "{name} 超过 {mb} MB，请发送较小的文件或链接。",
    ),
    "too many uploads": (
        "One message takes at most {count} files; send the rest in a reply.",
        "一条消息最多附带 {count} 个文件，其余的请在回复中发送。",
    ),
    "file encrypted": ("It is encrypted. Send a copy with no password.", "文件已加密，请发送不带密码的副本。"),
    "file corrupt": (
        "It is corrupt, or not what its name says. Save it again and resend it.",
        "文件已损坏，或格式与文件名不符。请重新保存后再发。",
    ),
    "file too large": (
        "It unpacks to more than {mb} MB, or holds too much to convert. Send the part that matters, or a CSV file.",
        "文件解压后超过 {mb} MB，或内容过多无法转换。请只发需要的部分，或改发 CSV 文件。",
    ),
    "file too slow": (
        "Converting it took over {seconds} seconds. Send the part that matters.",
        "转换超过 {seconds} 秒，请只发需要的部分。",
    ),
    "file no text": (
        "It holds no text, as with a scan. Send its pages as pictures, or paste the text.",
        "文件里没有文字，可能是扫描件。请把页面作为图片发送，或粘贴文字。",
    ),
    "file scanned": ("These pages are pictures with no text: {pages}.", "以下页面只有图片，没有文字：{pages}。"),
    "file cut": ("Only its first {characters} characters are read.", "只读取了前 {characters} 个字符。"),
    "file no converter": (
        "The document converter cannot run; Retinue's log says why. Paste the text instead.",
        "文档转换程序无法运行，原因见 Retinue 的日志。请改为粘贴文字。",
    ),
    "no voice model": (
        "I cannot listen to voice notes here. Please type what it says.",
        "这里还不能识别语音消息，请把内容打字发给我。",
    ),
    "please type": (
        "I could not make out that voice note. Please type what it says.",
        "这条语音没能识别，请把内容打字发给我。",
    ),
    "files stay": ("Not passed on, so ask the sender: {names}", "以下文件未转发，请向发送者索取：{names}"),
    "no use for files": (
        "Nobody would read files with this answer. Send it without them, or choose to go on.",
        "这个答复附带的文件不会有人读到。请去掉文件再发，或选择继续。",
    ),
    "never ran": ("The action {name} was allowed, but did not run.", "操作 {name} 已获批准，但没有执行。"),
    "may have run": ("The action {name} was interrupted, and may have run.", "操作 {name} 被中断，可能已经执行。"),
    "left unread": ("A follow-up was not read; a reply wakes it.", "有补充消息尚未处理，回复即可继续。"),
    # The status message
    "doing queue": ("in the queue", "排队中"),
    "doing work": ("working", "工作中"),
    "doing reading": ("reading files", "正在读文件"),
    "doing editing": ("editing files", "正在改文件"),
    "doing command": ("running a command", "正在运行命令"),
    "doing set-up": ("setting up the repository", "正在准备仓库"),
    "doing model": ("The model is slow or unavailable.", "模型响应缓慢或暂不可用。"),
    "doing check": ("having its work checked", "正在检查"),
    "doing decide": ("an attempt fell short, and the next step is being chosen", "一次尝试未成功，正在决定下一步"),
    "doing children": ("has handed parts on", "已分派，等待结果"),
    "doing review": ("its pull request is open", "PR 已打开"),
    "needs approval": ("needs an approval.", "需要批准。"),
    "needs question": ("needs an answer.", "需要答复。"),
    "needs task": ("has the task.", "已收到任务。"),
    "needs decision": ("needs a decision.", "需要决定。"),
    "needs unblocking": ("cannot go on.", "无法继续。"),
    "part completed": ("finished", "已结束"),
    "part failed": ("did not succeed", "未成功"),
    "part cancelled": ("was stopped", "已被停止"),
    "attempt": ("attempt {number}", "第 {number} 次尝试"),
    "moments": ("Under a minute", "不到 1 分钟"),
    "minutes": ("{minutes} min", "{minutes} 分钟"),
    "hours": ("{hours} h {minutes} min", "{hours} 小时 {minutes} 分钟"),
    "how to stop": ("To stop it, comment /stop {ticket}", "如需停止，请评论 /stop {ticket}"),
    # Cards: the title of each purpose
    "card action": ("Approve the action {subject}?", "批准执行 {subject} 吗？"),
    "card domain": ("Open the sandbox to this domain?", "允许沙箱访问这个域名吗？"),
    "card tool": ("Allow this tool call by {position}?", "允许 {position} 进行这次工具调用吗？"),
    "card file": ("Deliver this file, which was held back?", "提交这个被拦下的文件吗？"),
    "card repository": ("Which repository is this for?", "这项工作针对哪个仓库？"),
    "no such repository": ("There is no repository named {name}.", "没有名为 {name} 的仓库。"),
    "no repository": ("None", "不需要仓库"),
    "card question": ("A question from {position}", "{position} 有一个问题"),
    "card stuck": ("{position} is blocked", "{position} 遇到阻碍"),
    "card task": ("A task for {position}", "给 {position} 的任务"),
    "card review": ("The delegated work is back", "委派的工作已返回"),
    "card failure": ("An attempt by {position} failed. What now?", "{position} 的尝试失败了，如何处理？"),
    "card unproven": ("The checks cannot show that this is done. What now?", "检查无法证明工作已完成，如何处理？"),
    "card blocked": ("The work is blocked", "工作无法继续"),
    "card budget": ("The budget is used up, and the work is kept. Go on?", "预算已用完，工作已保留，继续吗？"),
    "card rounds": ("The work has reached its limit of rounds. Go on?", "工作在反复往返，继续吗？"),
    "card unknown": ("Did the action {subject} run?", "操作 {subject} 执行了吗？"),
    "card admission": ("Admit {subject}?", "允许 {subject} 使用吗？"),
    "cannot go on": (
        "{ticket} cannot go on, because of an error in Retinue or in its stored data. Retinue's log has the cause. "
        "It is tried again every ten minutes.",
        "{ticket} 无法继续：Retinue 或其存储的数据出现错误，原因见 Retinue 的日志。每十分钟会重试一次。",
    ),
    "no worker": (
        "No worker has the label {label}. Start one with `retinue worker --label {label}`, and the work goes on.",
        "没有带 {label} 标签的 worker。运行 `retinue worker --label {label}` 后工作会自动继续。",
    ),
    "tree budget": ("This request has used {detail}.", "这项请求已用 {detail}。"),
    "day budget": ("Today's work has used {detail}.", "今天已用 {detail}。"),
    "rounds": ("{position} has had this work {rounds} times. So far:", "{position} 已处理 {rounds} 轮。目前的情况："),
    "restored": (
        "{ticket} was restored from a backup of {when}. Its later progress is lost, so it may ask you again.",
        "{ticket} 已从 {when} 的备份恢复。此后的进展没有记录，可能会再次询问。",
    ),
    "unknown since backup": (
        "Retinue was restored from a backup of {when}. This may have run since, so it will not run now. "
        "Check whether it ran.",
        "Retinue 已从 {when} 的备份恢复。此操作在那之后可能已经执行，因此不会再执行，请核实。",
    ),
    "unknown": (
        "Retinue was interrupted while it ran, and will not run it again. Check whether it ran.",
        "执行期间 Retinue 中断，不会重新执行，请核实。",
    ),
    "admission": ("They wrote:", "对方写道："),
    "reminder": ("Reminder: {ticket} is waiting for you: {title}", "提醒：{ticket} 仍在等你处理：{title}"),
    "stalled": (
        "{position} has not answered {ticket} after a reminder, and it will be reassigned: {title}",
        "提醒后 {position} 仍未处理 {ticket}，即将改派：{title}",
    ),
    "asks back": ("{who} asks about {ticket}:", "{who} 就 {ticket} 提问："),
    "forwarded": ("{who} adds to {ticket}:", "{who} 对 {ticket} 的补充："),
    # Cards: how to answer, and how they ended
    "how approval": (
        "For {people}. Or type /allow {request} or /deny {request}. Denied after {minutes:g} min without an answer.",
        "请 {people} 处理，也可输入 /allow {request} 或 /deny {request}。{minutes:g} 分钟无回复即拒绝。",
    ),
    "how question": (
        "For {people}. Reply here, or type /answer {request} TEXT.",
        "请 {people} 回复本消息，或输入 /answer {request} 内容。",
    ),
    "how task": (
        "For {people}. When it is done, reply here with done: REPORT, or type /answer {request} REPORT.",
        "请 {people} 完成后回复本消息“完成：汇报内容”，或输入 /answer {request} 汇报内容。",
    ),
    "how decision": ("For {people}. Or type {commands}.", "请 {people} 处理，也可输入 {commands}。"),
    "or": ("or", "或"),
    "how reassign": (
        "To reassign it, type /answer {request} reassign POSITION.",
        "如需改派，请输入 /answer {request} reassign 岗位。",
    ),
    "how retry": (
        "To retry with instructions, reply here with retry: INSTRUCTIONS.",
        "如需带指示重试，请回复本消息“重试：指示内容”。",
    ),
    "how review": ("/team TICKET shows a full report.", "输入 /team 工单编号 可查看完整报告。"),
    "which for task": (
        "Noted, and {request} is still open. If that was your answer, choose below, and your words go with it.",
        "已记下，{request} 仍未结束。如果这就是你的答复，请在下方选择，你的话会一并提交。",
    ),
    "which for decision": (
        "Noted, but {request} is not decided yet. Which do you mean: {choices}?",
        "已记下，但 {request} 尚未决定。你的意思是哪一项：{choices}？",
    ),
    "needs choice": ("It still needs your choice ({choices}): {what}", "仍需你作出选择（{choices}）：{what}"),
    "needs answer": ("It still needs your answer on this card: {what}", "仍需你在这张卡片上回答：{what}"),
    "needs others": ("It still waits for {people}: {what}", "仍在等待 {people}：{what}"),
    "waits anew": (
        "What it waits for has changed since you began to write. Look at it, and send again if your words still fit.",
        "你开始输入后，这项工作等待的事项已有变化。请先查看，如果内容仍然合适再发送。",
    ),
    "report needed": ("Write what you did, then press Done.", "请先写下你做了什么，再点“完成”。"),
    "stays ended": ("{ticket} has already ended, and will not be started again.", "{ticket} 已经结束，不会再继续。"),
    "answered": ("{choice}, by {who}.", "{who}：{choice}。"),
    "expired": ("This request expired.", "此请求已过期。"),
    "expired approval": ("This request expired, so it was denied.", "此请求已过期，视为拒绝。"),
    "withdrawn": ("This request was withdrawn.", "此请求已撤回。"),
    "settled": ("Already settled. {outcome}", "已处理。{outcome}"),
    "not yours": ("Only {people} may answer this.", "只有 {people} 可以回复。"),
    "no longer yours": (
        "team.yml has changed, and you may no longer answer this. Only those it now names may; ask an owner.",
        "此请求原本由你处理，但 team.yml 已变更，你已无权回复，请联系所有者。",
    ),
    "which position": ("Choose the position that is to take it.", "请选择接手的岗位。"),
    "not understood": ("Answer with one of: {choices}.", "请用以下之一回复：{choices}。"),
    "asked again": ("Asked again.", "已重新发起。"),
    # Buttons
    "allow": ("Allow", "允许"),
    "deny": ("Deny", "拒绝"),
    "again": ("Ask again", "重新发起"),
    "answer": ("Answered", "已回复"),
    "accept": ("Accept", "接受"),
    "done": ("Done", "完成"),
    "reject": ("Reject", "退回"),
    "delegate": ("Delegate to {position}", "委派给 {position}"),
    "reassign": ("Reassign to {position}", "改派给 {position}"),
    "retry": ("Retry", "重试"),
    "deliver": ("Deliver anyway", "仍然交付"),
    "give up": ("Give up", "放弃"),
    "go on": ("Go on", "继续"),
    "stop": ("Stop", "停止"),
    "it ran": ("It ran", "已执行"),
    "it did not run": ("It did not run", "未执行"),
    # People
    "the operator": ("the operator", "管理员"),
    "account": ("{platform} user {user}", "{platform} 用户 {user}"),
    "a group": ("a group on {platform}", "{platform} 上的一个群"),
    # Trials
    "trial mining": ("Proved {proved} of {wanted} tasks.", "已验证 {proved}/{wanted} 个任务。"),
    "trial entries": ("Finished {done} of {due} entries.", "已完成 {done}/{due} 项作答。"),
    "trial stopped": ("It stopped early. {reason}", "已提前结束。{reason}"),
    "trial skipped": ("Commits skipped: {reasons}.", "跳过的提交：{reasons}。"),
    "trial empty": (
        "No commit gave a task, so there is no score. A task needs tests that fail before a change and pass after it.",
        "没有提交能成为任务，因此没有成绩。任务需要在改动前失败、改动后通过的测试。",
    ),
    "trial unfinished": (
        "No task was finished by every candidate, so there is no score.",
        "没有任务被所有候选完成，因此没有成绩。",
    ),
    "trial left out": (
        "{count} task(s) were not finished by every candidate, and are left out.",
        "{count} 个任务未被所有候选完成，未计入。",
    ),
    "requests moved": (
        "New requests for {position} now go to {lead} and its team. `retinue rollback` undoes this.",
        "发给 {position} 的新请求现在交给 {lead} 及其团队。可用 `retinue rollback` 撤销。",
    ),
    "trial unsolved": ("No candidate solved a task.", "没有候选解决任何任务。"),
    "trial ahead": (
        "{best} is better than {name}: {losses} tasks to {wins} where they differ (p = {p:.3f}).",
        "{best} 优于 {name}：在结果不同的任务上为 {losses} 比 {wins}（p = {p:.3f}）。",
    ),
    "trial close": (
        "Too few tasks to tell {best} from {name}: {losses} to {wins} where they differ (p = {p:.2f}).",
        "任务太少，无法区分 {best} 和 {name}：在结果不同的任务上为 {losses} 比 {wins}（p = {p:.2f}）。",
    ),
    "skipped no tests": ("changed no test", "个未改动测试"),
    "skipped only tests": ("changed tests but no code", "个只改了测试"),
    "skipped too large": ("changed over 40 files", "个改动超过 40 个文件"),
    "skipped no message": ("had no message", "个没有说明"),
    "skipped shallow": ("had no parent, as the clone is shallow (`git fetch --unshallow`)", "个因浅克隆而没有父提交"),
    "skipped gone": ("can no longer be fetched", "个已无法获取"),
    "skipped no check": ("had no tests that Retinue could find (give --verify)", "个找不到测试命令（请给出 --verify）"),
    "skipped no install": ("no longer install", "个已无法安装"),
    "skipped passes before": ("made no failing test pass", "个没有让失败的测试通过"),
    "skipped fails after": ("had tests that fail with the change", "个的测试在改动后仍失败"),
    "skipped flaky": ("had flaky tests", "个的测试不稳定"),
    "skipped too slow": ("had tests that ran out of time (see --test-minutes)", "个的测试超时（见 --test-minutes）"),
    "skipped submodule": ("moved a submodule, which no candidate could fetch", "个改动了子模块，候选无法获取"),
    "skipped later release": ("install a later release of the project itself", "个会装入项目自身的后续版本"),
    "skipped error": ("met an error in Retinue (see its log)", "个遇到 Retinue 的错误（见日志）"),
    # The organisation
    "mail": ("{kind} from {sender}", "来自 {sender} 的{kind}"),
    "mail task": ("A task", "任务"),
    "mail note": ("A note", "留言"),
    "mail result": ("A result", "结果"),
    "mail escalation": ("An escalation", "上报"),
    "mail announcement": ("An announcement", "公告"),
    "mail heartbeat": ("A summary", "汇总"),
    "mail handover": ("A handover", "交接说明"),
    "overdue": ("The task {task} of {who} is overdue.", "{who} 的任务 {task} 已逾期。"),
    "letter": ("{kind} from {sender} to {position}", "{sender} 给 {position} 的{kind}"),
    "due": ("due {when}", "{when} 截止"),
    "after": ("after {tasks}", "在 {tasks} 之后"),
    "by": ("{kind} by {who}", "{who} 的{kind}"),
    "shelf org": ("organisation", "整个组织"),
    "shelf team": ("team {who}", "团队 {who}"),
    "shelf private": ("private to {who}", "仅 {who} 可见"),
    "shelf person": ("private to {who}", "仅 {who} 可见"),
    "audit": ("Events: {events}. Tickets: {tickets}.", "事件：{events}。工单：{tickets}。"),
    "none": ("none", "无"),
    "positions": ("Positions ({count})", "岗位（{count}）"),
    "position load": ("{position}: {occupant}, {count} open", "{position}：{occupant}，{count} 项进行中"),
    "open tickets": ("Open Tickets ({count})", "进行中的工单（{count}）"),
    "overdue tasks": ("Overdue tasks ({count})", "逾期的任务（{count}）"),
    "direct only": ("Send /{command} to me in a direct chat.", "请私聊发送 /{command}。"),
    "nothing": ("Nothing.", "没有内容。"),
    "card setup": ("Change team.yml?", "修改 team.yml 吗？"),
    "month budget": ("This month {position} has used {detail}.", "{position} 本月已用 {detail}。"),
    # The door, and commands
    "many strangers": (
        "More than {count} strangers have written within an hour, the latest {latest}. For the rest of the hour you "
        "get no card for them: admit them in the team room, or from `retinue inbox`.",
        "一小时内已有超过 {count} 位陌生人来信，最近一位是 {latest}。这一小时内不再逐一发送卡片："
        "请在团队空间的“待你处理”中，或用 `retinue inbox` 为他们开通。",
    ),
    "stranger": (
        "I only take requests from this team. Ask an owner to admit you: {people}.",
        "我只接受本团队的请求。请联系所有者为你开通：{people}。",
    ),
    "admitted": ("You have been admitted. Send your request again.", "已为你开通，请重新发送请求。"),
    "paired": (
        "You are now an owner, as {account}. Tell me what you need.",
        "你已成为所有者：{account}。请告诉我你的需求。",
    ),
    "room link": (
        "This signs you in to the team room. It works once, within {minutes} minutes.",
        "用此链接登录团队空间，仅可使用一次，{minutes} 分钟内有效。",
    ),
    "in the room": (
        "You are in the room. For another link, send /room to the bot in a chat app, or run `retinue room`.",
        "你已在团队空间中。如需新的链接，请在聊天工具中私聊机器人发送 /room，或运行 `retinue room`。",
    ),
    "no room": (
        "{who} is not a member of the team; ask an owner to admit you.",
        "{who} 不是团队成员，请联系所有者开通。",
    ),
    "not in view": ("There is no {ticket} in your view.", "你的可见范围内没有 {ticket}。"),
    "wrong host": (
        "This is not the room's address. To use it, set `room.url` in retinue.yml.",
        "这不是团队空间的地址。如需使用它，请在 retinue.yml 中设置 `room.url`。",
    ),
    "wrong origin": ("Another site may not write to the room.", "其他网站不能向团队空间写入内容。"),
    "not yours to read": ("That part of {ticket} is outside your view.", "{ticket} 的这部分不在你的可见范围内。"),
    "not yours to steer": (
        "Only its requester, a superior or an owner may reply to {ticket}; ask one of them.",
        "只有请求人、上级或所有者可以指示 {ticket}。",
    ),
    "owners only": ("Only owners may do this; ask an owner.", "仅所有者可用，请联系所有者。"),
    "spent": (
        "Total from {first} to {last} (UTC): {usd}, {tokens} tokens",
        "{first} 至 {last}（UTC）合计：{usd}，{tokens} 个 token",
    ),
    "blank task": ("The title is empty; say what is to be done.", "标题为空，请写明要做什么。"),
    "far deadline": (
        "The deadline is over {years} years from now; correct it, or leave it out.",
        "截止时间距今超过 {years} 年，请更正或留空。",
    ),
    "task cycle": (
        "“{title}” would then wait for itself. Leave it out, or first change what it waits for.",
        "这样“{title}”就会依赖它自己。请去掉它，或先修改它的依赖。",
    ),
    "task overtaken": (
        "This task has just been changed by {who}, and is now {now}. Look at it again.",
        "{who} 刚刚改动了这项任务，现在的状态是{now}。请重新查看。",
    ),
    "task open": ("open", "待认领"),
    "task claimed": ("claimed", "已认领"),
    "task done": ("done", "已完成"),
    "task cancelled": ("cancelled", "已取消"),
    "not your task": (
        "Only {position}, a superior or whoever planned this task may change it; ask them.",
        "只有 {position}、其上级或任务的创建者可以修改它，请联系他们。",
    ),
    "assignee gone": (
        "The position {position} no longer exists. Plan the task again for another.",
        "岗位 {position} 已不存在，请为其他岗位重新添加这项任务。",
    ),
    "blank memory": ("The memory is blank. Write what should be remembered.", "记忆内容为空，请写下需要记住的事。"),
    "org memory": (
        "You may read the organisation's memory, but not change it. Ask an owner.",
        "你可以阅读组织记忆，但不能修改。请联系所有者。",
    ),
    "stale": (
        "This has changed since you loaded the page; copy what you typed, and load it again.",
        "页面加载后内容已有变化，请先复制你输入的内容，再刷新页面。",
    ),
    "nothing open": ("Nothing is open here.", "这里没有进行中的工作。"),
    "which request": (
        "Say which request you mean: reply to its card, or add its id.",
        "请指明请求：回复对应卡片，或加上编号。",
    ),
    "run": (
        "Last {count} Tickets: {open} open, {completed} completed, {failed} failed, {cancelled} stopped.",
        "最近 {count} 项工作：进行中 {open}，完成 {completed}，失败 {failed}，停止 {cancelled}。",
    ),
    "help": (
        "Tell me what you need. /new TEXT starts other work, /status shows what is open, /stop stops it, "
        "/run sums up, and /allow, /deny and /answer settle a card. "
        "In a direct chat: /room, /team, /mail, /send, /tasks, /task, /memory, /remember, /forget, /costs, /replace.",
        "请告诉我你的需求。/new 内容 开始新工作，/status 查看进度，/stop 停止，"
        "/run 汇总，/allow、/deny、/answer 处理卡片。"
        "私聊可用：/room、/team、/mail、/send、/tasks、/task、/memory、/remember、/forget、/costs、/replace。",
    ),
}


def phrase(language: Language, key: str, **values: object) -> str:
    english, chinese = PHRASES[key]
    return (chinese if language == "zh" else english).format(**values).strip()
