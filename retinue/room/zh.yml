# The room's words in Chinese, by their English.
Board: 看板
Queued: 排队中
Working: 进行中
Waiting: 等待中
Done: 已完成
See all: 查看全部
Planned tasks: 计划任务
Due: 截止
Claim: 认领
Not claimed: 待认领
Claimed: 已认领
Cancelled: 已取消
Overdue since: 已逾期，截止于
Waits for: 依赖
After: 前置任务
"{count} out of your view": "{count} 项不在你的可见范围内"
Undo: 撤销
Unclaim: 取消认领
This task waits for others that are not done. Finish it anyway?: 这项任务依赖的任务尚未完成。仍要完成它吗？
Deadline: 截止时间
There is no other task.: 没有其他任务。
These wait for it: 依赖它的任务
Edit: 编辑
Title: 标题
Save: 保存
Deadline and dependencies: 截止时间和依赖
No task has ended.: 没有已结束的任务。
Cancel: 取消
No tasks. A task plans work, and starts none.: 没有任务。任务只用于规划，不会启动工作。
Plan a task: 添加一项任务
Position: 岗位
Add: 添加
Ask: 提问
Earlier: 更早
Open the Ticket: 打开工单
Ask a question, or describe a change. It becomes a Ticket, and the checked result comes back here.: 提一个问题，或描述一项改动。它会成为工单，经过检查的结果会回到这里。
Costs: 费用
"{count} days": "{count} 天"
"{count} tokens": "{count} 个 token"
These models have no price, so the chart shows tokens.: 这些模型没有价格，图中显示的是 token 数。
Costs by day: 每日费用
"{first} to {last} (UTC)": "{first} 至 {last}（UTC）"
Others: 其他
By position: 按岗位
By model: 按模型
Nothing was spent.: 没有支出。
Decisions: 判定
Accepted: 已受理
Follow-up: 补充
Would accept: 本会受理
Ignored: 已忽略
Refused: 已拒绝
Not assessed: 未能评估
Context: 背景
Answer: 回答
Command: 命令
Paired: 已配对
Joined: 已合并
Every message that Retinue heard, and what it made of it: Retinue 收到的每条消息，以及它的判定
All: 全部
Evaluate again: 重新判定
Dismiss: 忽略
No messages here.: 这里没有消息。
The sender is not on the team.: 发送者不是团队成员。
It was not addressed to Retinue.: 这条消息不是发给 Retinue 的。
Unrequested work is turned off.: 未经请求的工作已关闭。
It came from a bot that is not listed.: 消息来自未列出的机器人。
The policy ignores such messages in this chat.: 策略会忽略该聊天中的此类消息。
The policy no longer allows the Ticket's request.: 策略已不再允许该工单的请求。
It has no words.: 消息没有内容。
It asks for no work.: 消息没有提出工作要求。
No rule for unrequested work covers it.: 没有适用的规则。
The model's assessment was incomplete.: 模型的评估不完整。
What is wanted is not settled yet.: 要做什么尚未确定。
A rule for unrequested work covers it.: 符合一条规则。
The model chose among several Tickets.: 由模型从多张工单中选定。
It went to the latest of several Tickets.: 已转给多张工单中最新的一张。
A team member wrote to the Ticket.: 团队成员向工单发来消息。
The operator asked for it.: 由管理员提出。
An owner asked for it.: 由所有者提出。
Anyone in this chat may ask.: 该聊天中的任何人都可以提出请求。
The sender may ask for work.: 发送者有权提出请求。
A review was asked for.: 请求了评审。
This commit is already being reviewed.: 该提交已在评审中。
Nothing is new since the last review.: 上次评审之后没有新内容。
A schedule was due.: 定时任务已到期。
It held the pairing code.: 消息包含配对码。
It calls off work that has already ended.: 它要取消的工作已经结束。
It does not plainly answer the card.: 消息没有明确答复卡片。
The base of the pull request has changed.: PR 的目标分支已变化。
A bot wrote on the pull request.: 机器人在 PR 上发表了内容。
The pull request is not Retinue's.: 该 PR 不属于 Retinue。
An owner dismissed it.: 已被所有者忽略。
It was read together with the message before it.: 已与上一条消息合并阅读。
The voice message could not be transcribed.: 语音消息未能转写。
It asks how the work is going.: 消息在询问工作进展。
The terminal: 终端
A direct chat on {platform}: "{platform} 私聊"
A chat on {platform}: "{platform} 聊天"
Admit: 准入
Let {who} ask for work, and sign in here?: 允许 {who} 提出请求并登录这里吗？
Decided under version {version} of the configuration: 依据配置版本 {version} 判定
Sign in: 登录
The team room: 团队空间
That link has been used, or has expired. Ask for a new one.: 链接已被使用或已过期，请重新获取。
You need a sign-in link.: 你需要一个登录链接。
Send the bot this in a direct chat: 私聊机器人并发送
Or, where Retinue runs: 或在运行 Retinue 的机器上执行
Paste the link: 粘贴链接
Not Found: 没有这个页面。
Method Not Allowed: 此页面不支持这种请求。
Nothing here: 这里没有内容
That did not work: 操作未成功
Back to the room: 返回团队空间
Retinue does not answer. What you typed is kept; try again.: Retinue 没有响应。你输入的内容仍在，请重试。
The page moved as you pressed, so nothing was done. Press again if you meant this one.: 点击时页面发生了移动，因此未执行任何操作。如果确实是这一项，请再点一次。
Health: 运行状况
Pause all work? Requests are still kept.: 暂停所有工作吗？请求仍会保存。
Pause: 暂停
Channels: 渠道
Listening: 正在接收
It has heard nothing for minutes.: 已有数分钟没有收到任何回应。
Starting: 正在启动
Nobody is listening. The doctor can say why.: 没有进程在接收消息，可运行诊断查看原因。
"{count} skipped": 已跳过 {count} 条
None is connected yet.: 尚未连接任何渠道。
Workers: 工作进程
No worker is running, so nothing moves.: 没有工作进程在运行，工作无法推进。
Doctor: 诊断
Tries the model, the sandbox, each channel and each repository's check. That can take minutes.: 实际测试模型、沙箱、每个渠道和每个仓库的检查，可能需要几分钟。
Run the doctor: 运行诊断
Needs you: 待你处理
Nothing needs you. Approvals, questions and tasks will appear here.: 没有待你处理的事项。审批、问题和任务会显示在这里。
The channel {name} is down.: 渠道 {name} 已中断。
A message could not be assessed. Look at it, or dismiss it.: 有一条消息未能评估，请查看或忽略。
Denied, because nobody answered in time: 因无人及时处理而被拒绝
Set up: 开始设置
Hide these steps for good?: 不再显示这些步骤吗？
Hide: 隐藏
"In a terminal, this command takes you through the same steps:": 在终端中运行此命令，即可依次完成这些步骤：
Give it a model: 配置模型
Add a provider's key to {file}. It counts at once.: 把模型服务商的密钥写入 {file}，立即生效。
Add a repository: 添加仓库
This finds its tests and runs them. You can also name it under Configuration, and can already ask questions.: 此命令会找到并运行仓库的测试。也可以在“配置”中写上仓库。现在已经可以提问了。
Connect a chat or GitHub: 连接聊天工具或 GitHub
Then your team can mention Retinue, and approve from cards.: 之后团队成员就能 @ Retinue，并在卡片上审批。
Make a first request: 提出第一个请求
Write it under Ask below, in your chat, or in a terminal.: 可以写在下方的输入框、聊天工具或终端里。
Completed in 24 hours: "24 小时内完成"
Failed in 24 hours: "24 小时内失败"
Under way: 正在进行
Ended: 已结束
Waiting for others; you may stand in: 在等其他人，你可以代为处理
Memory: 记忆
Search memory: 搜索记忆
Something that later work should know: 写下今后的工作应当知道的事
Who may recall it: 谁可以读到
The whole organisation: 整个组织
Only my direct chats: 仅我的私聊
Remember: 记住
The team {team}: 团队：{team}
Only {position}: 仅 {position}
The organisation's memory reaches every agent that is not restricted. A team's reaches its members, and the positions above it.: 组织记忆会送达所有未受限的智能体。团队记忆会送达其成员及上级岗位。
No memory has these words.: 没有包含这些词的记忆。
Nothing is remembered here.: 这里还没有记忆。
Organisation: 组织
Stuck: 卡住了
Waiting for a person: 在等人处理
Spend is this month's: 费用按本月计
All {count} positions: 全部 {count} 个岗位
You hold no position, so no part of the organisation is in your view.: 你没有担任岗位，因此看不到组织结构。
Skip to the page: 跳到正文
Search: 搜索
Tickets: 工单
For owners: 所有者
Configuration: 配置
Operator: 管理员
Change the theme: 切换主题
Sign out: 退出登录
Menu: 菜单
Retinue is paused. Requests are kept, and nothing new starts.: Retinue 已暂停。请求会保存，但不会开始新的工作。
Resume: 恢复
An edit broke retinue.yml. The earlier settings stay in force until it is fixed, and Retinue could not start again.: retinue.yml 的修改有误。修复之前会沿用原有设置，且 Retinue 将无法重新启动。
Connecting again…: 正在重新连接…
Keys: 快捷键
Move through a list: 在列表中移动
Send: 发送
you: 你
the operator: 管理员
Delegated: 已委派
Needs an answer: 等待回答
Needs approval: 等待审批
In review: 评审中
Blocked: 受阻
With a person: 由人处理
Needs a decision: 等待决定
Waiting for the model: 等待模型
Done, with warnings: 已完成，有提醒
Price unknown: 价格未知
What Retinue saw for itself: Retinue 亲自核实的情况
Why it ended: 结束的原因
Result, from {position}: "{position} 给出的结果"
"{position} is at work": "{position} 正在处理"
Attempt {number}: 第 {number} 次尝试
The agent's earlier steps were shortened, to fit its model.: 为适应模型的容量，智能体此前的步骤已被压缩。
Checking: 检查中
Escalated: 已上报
Failed: 失败
Stopped: 已停止
A private request: 一项私密请求
Next page: 下一页
Approval: 审批
Question: 问题
Task: 任务
Decision: 决定
Denied in: 距自动拒绝
Expires in: 距过期
Chased in: 距催办
Delegate: 委派
Reassign: 改派
Your answer: 你的回答
Your report: 你的汇报
Goes to whoever asked, and the work goes on: 发给提问方，工作随即继续
Your report or question goes to whoever asked for this: 你的汇报或问题会发给提出这项任务的人
Goes to the next attempt, if you retry: 选择重试时，会交给下一次尝试
Ask back: 反问
Instructions for the next attempt: 对下一次尝试的指示
For: 处理人：
Waiting for: 正在等待
Attach files: 添加文件
"Up to {count} files: {each} MB each, and {total} MB in all.": 最多 {count} 个文件，每个不超过 {each} MB，总共不超过 {total} MB。
What do you need?: 你需要什么？
A new request to {position}: 新请求，交给 {position}
A new request: 新请求
Answers the open question: 回答待答的问题
Tries again, with your words as instructions for {position}: 重试，并把你的话作为给 {position} 的指示
Decides, if you name one of the card's choices: 写出卡片上的某个选项即可作出决定
Goes to whoever asked for this; the task stays open: 发给提出这项任务的人，任务保持未完成
Goes to {people}, and onto the task's card: 发给 {people}，并显示在任务卡片上
Kept for {position}, while it waits for {people}: 留给 {position}，目前仍在等待 {people}
Goes to {position}, who is working on it: 发给正在处理的 {position}
Sets {position} to work on it again: 让 {position} 继续处理这项工作
This has ended for good. For more, ask anew.: 这项工作已彻底结束，如有需要请重新提出。
Write a reply: 写下回复
You accepted: 已接受
"Your message is kept, but the work has not resumed. It still waits for {people}: {what}": 你的消息已保留，但工作尚未继续，仍在等待{people}：{what}
Repository: 仓库
Any repository: 任意仓库
Those who oversee the work can read it.: 负责这项工作的人可以读到。
Follow up: 跟进
Forget this for good?: 永久删除这条记忆吗？
Forget: 删除
"Words, an id, a link or #12": "关键词、编号、链接或 #12"
Teams and positions: 团队和岗位
Their latest Tickets: 他们最近的工单
Nothing in your view has all of these words.: 你的可见范围内没有包含这些词的内容。
Version {version} is in force.: 版本 {version} 已生效。
Line {line}: 第 {line} 行
Check: 检查
Apply: 应用
History: 历史
In force: 当前生效
Version {version}: 版本 {version}
Roll back to version {version}: 回滚到版本 {version}
"{file} holds an edit that is not in force. If you apply here, it is kept in a copy beside the file.": "{file} 中有尚未生效的修改。如果在这里应用，它会另存为旁边的一个副本。"
You see the changes and what follows from them before you apply.: 应用之前会先显示改动及其影响。
Discard your edit?: 放弃你的修改吗？
Discard: 放弃修改
and {count} more: 另有 {count} 项
its attempt fails, and {who} may reassign it.: 本次尝试将失败，可由 {who} 改派。
an owner: 所有者
this task passes to {who}.: 这项任务转给 {who}。
this task is cancelled.: 这项任务将被取消。
its request is no longer allowed, so it finishes what it has begun and starts nothing more.: 其请求不再获准，只会完成已开始的部分。
The unapplied edit is kept in {file}.: 未生效的修改已保存在 {file}。
Version {version} was applied while you were editing. Its changes are now in your text too.: 你编辑期间版本 {version} 已生效，其改动已合并到你的文本中。
Nothing was applied, since something has changed. Look again at what this would do.: 情况有变，尚未应用。请重新查看改动的影响。
Someone else changed these lines too. Keep what should stay, and delete the three marker lines.: 别人也修改了这几行。请保留需要的内容，并删除三行标记。
This is the text that is in force.: 这就是当前生效的内容。
What changes: 改动
What follows: 影响
"No longer owners:": 不再是所有者：
"New owners:": 新的所有者：
"Signed out, and can no longer ask:": 将被退出登录，且不能再提出请求：
"May now ask, and sign in:": 可以提出请求并登录：
"Positions removed:": 删除的岗位：
"Positions added:": 新增的岗位：
"Positions with a new occupant:": 更换任职者的岗位：
"No longer restricted:": 不再受限：
"New requests go to:": 新请求交给：
"Repositories removed:": 删除的仓库：
"Repositories added:": 新增的仓库：
"Repositories whose check changes:": 检查命令有变的仓库：
"Actions removed:": 删除的操作：
"Actions added or changed:": 新增或修改的操作：
"Chats that lose their route:": 失去路由的聊天：
"Chats where anyone may now ask:": 任何人都可提出请求的聊天：
"Schedules that stop:": 停止的定时任务：
"Schedules added or changed:": 新增或修改的定时任务：
"Budgets:": 预算：
"Unrequested work:": 未经请求的工作：
No open Ticket or task is moved.: 不会转移任何未结束的工单或任务。
The file's unapplied edit is moved to a copy beside it.: 文件中未生效的修改会移到旁边的副本中。
The text is empty. That leaves only the operator and one coder, with no other people, repositories or actions.: 内容为空。应用后只剩管理员和一名程序员，没有其他人员、仓库和操作。
You will no longer be an owner, so you cannot take this back.: 你将不再是所有者，因此无法撤销这次修改。
I mean to do this: 我确定要这样做
Roll back to this: 回滚到此版本
Stop this Ticket and everything under it?: 停止这张工单及其下的所有工作吗？
Stop: 停止
Retry: 重试
Overview: 概览
Transcript: 对话记录
Changes: 改动
Reply: 回复
With: 处理岗位
Attempt: 尝试次数
Opened: 创建时间
Cost: 费用
Branch: 分支
Pull request: PR
Mandate: 授权
Asked by: 请求人
Overheard from: 消息来自
An owner: 所有者
A member: 成员
Holds a position: 担任岗位
Anyone in this chat: 此会话中的任何人
By the policy: 按策略准入
Admitted as: 准入依据
Repositories: 仓库
Actions: 可用操作
Budget: 预算
Who answered what: 答复记录
Expired: 已过期
Withdrawn: 已撤回
Ask again: 重新发起
Open in the Temporal UI: 在 Temporal UI 中打开
The rest is in the branch.: 其余内容请查看分支。
No changes are committed yet. They show here after each turn.: 还没有已提交的改动。每轮工作结束后会显示在这里。
This was asked for in someone's direct chat. You can read only the cards that are put to you.: 这项工作来自他人的私聊，你只能阅读发给你的卡片。
Checks that Retinue ran: Retinue 运行的检查
Passed: 通过
Delegation: 委派关系
Brief: 任务说明
Requirements: 要求
Acceptance: 验收标准
Constraints: 限制
Protected files: 受保护的文件
Checks: 检查
Timeline: 时间线
This Ticket was pruned, so its transcript is gone.: 此工单已清理，对话记录已删除。
No agent has worked on this yet.: 还没有智能体处理过这项工作。
"{cost} this month": 本月 {cost}
Open: 未结束
No Tickets here.: 这里没有工单。

# A timeline's kinds of event
action ended: 操作结束
action started: 开始操作
asked: 发起请求
brief changed: 修改了任务说明
check passed: 检查通过
check failed: 检查未通过
chosen: 选定
conflict: 合并冲突
escalated: 上报
feedback: 反馈
files lost: 文件丢失
Files sent: 交付的文件
Files for the task: 任务附带的文件
file sent: 已发送文件
file not sent: 文件未发送
not uploaded: 文件未能上传到聊天
Download: 下载
Preview: 预览
files not stored: 文件未能保存
halted: 中止
handed back: 退回
message: 发来消息
opened: 创建
policy changed: 策略变更
progress: 进展
reassigned: 改派
refused: 被拒绝
restored: 已从备份恢复
pruned: 已清理
revised: 给出修改意见
stopping: 要求停止
tool allowed: 工具调用获准
undelivered: 未送达
answered: 答复
expired: 已过期
withdrawn: 已撤回
reported: 汇报
completed: 完成
failed: 失败
cancelled: 已停止
attempt failed: 尝试失败
retried: 重试
requeued: 重新排队
woken: 唤醒
passed up: 转交上级
proposed: 提交评审
revisited: 继续修改
reopened: 重新打开
reminder: 提醒
stalled: 停滞
waiting for the model: 等待模型
still waiting for the model: 仍在等待模型
set up: 设置
preparing: 准备中
prepared: 已准备
prepare failed: 准备失败
proved: 已验证
warning: 警告
Completed: 已结束
Answered: 已答复
Nothing changed: 未作改动
Delivered unchecked: 已交付，未通过检查
waived: 人工放行
corrected: 检查已更正

# Trials and the report
Report: 报告
Position and model: 岗位和模型
Requests ended: 已结束的请求
Merged or accepted: 已合并或已接受
Rounds of review: 评审轮数
Time to a result: 出结果用时
People asked: 打扰次数
Cost per merge: 每次合并的费用
'{count} min': '{count} 分钟'
No request has ended in this time.: 这段时间内没有结束的请求。
Trials: 试炼
To compare agents on a repository's own history, run: 要用仓库自己的历史比较智能体，请运行
End this trial, and score what is finished?: 结束这次试炼，并按已完成的部分计分吗？
'To put {name} to work:': 要启用 {name}：
Solved against cost: 解决率与费用
Candidate: 候选
Solved: 已解决
95% interval: 95% 区间
Falsely done: 谎报完成
Why: 原因
Time: 用时
Tasks: 任务
Unsolved: 未解决
Not counted: 不计分
