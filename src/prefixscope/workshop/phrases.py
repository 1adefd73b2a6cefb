"""What the workshop itself says, in English and Chinese. A lesson's own text is in its file."""

from typing import ClassVar

from prefixscope.workshop.schema import Language

_SCREENS = {
    "workshop": ("Why a prompt cache breaks, and what that costs", "提示词缓存为什么失效，又要多花多少钱"),
    "course": ("The 45-minute course", "45 分钟入门课"),
    "further": ("Going further", "进阶"),
    "solved": ("solved", "已完成"),
    "progress": ("{done} of {all} solved", "已完成 {done}/{all}"),
    "synthetic": (
        "The traffic is synthetic. The simulator is the one that reads real logs.",
        "课里的流量是合成的，模拟器与分析真实日志用的是同一个。",
    ),
    "lesson": ("Lesson {number}", "第 {number} 课"),
    "right": ("Right.", "答对了。"),
    "wrong": ("Not quite: it is {answer}.", "不对，答案是 {answer}。"),
    "hint": ("Hint {number} of {all}: ", "提示 {number}/{all}："),
    "look_around": (
        "Nothing to fix here. Press ] and [ to step through the requests, and watch the bar.",
        "这一课没有要修的地方。按 ] 和 [ 逐个查看请求，留意下方色条的变化。",
    ),
    "go_on": ("Enter goes on.", "按 Enter 继续。"),
    "met": ("Goal met!", "目标达成！"),
    "drop_it": ("That works: drop it here.", "就是这里，放下吧。"),
    "hit_rate": ("Hit rate", "命中率"),
    "cost": ("Cost", "费用"),
    "monthly": ("{conversations} conversations a day:", "每天 {conversations} 次对话，每月"),
    "a_month": (" a month", ""),
    "first_token": ("First token (estimate at {rate} tokens/s)", "首字延迟（按 {rate} token/秒估算）"),
}
_KEYS = {
    "key_choose": ("choose", "选择"),
    "key_open": ("open", "开始"),
    "key_answer": ("answer", "作答"),
    "key_go_on": ("go on", "继续"),
    "key_next": ("next lesson", "下一课"),
    "key_finish": ("finish", "结束"),
    "key_back": ("back", "返回"),
    "key_scroll": ("scroll", "滚动"),
    "key_pick_up": ("pick up", "拿起"),
    "key_move": ("move", "移动"),
    "key_drop": ("drop", "放下"),
    "key_cancel": ("cancel", "取消"),
    "key_edits": ("edits", "修改"),
    "key_undo": ("undo", "撤销"),
    "key_hint": ("hint", "提示"),
    "key_story": ("story", "背景"),
    "key_panel": ("panel", "切换面板"),
    "key_language": ("中文", "English"),
    "key_theme": ("light or dark", "深浅色"),
    "key_lessons": ("lessons", "目录"),
    "key_quit": ("quit", "退出"),
}
_GOALS = {
    "need_hit_rate": ("hit rate {now} (need {need})", "命中率 {now}（需 {need}）"),
    "need_saving": ("cost cut by {now} (need {need})", "费用降低 {now}（需 {need}）"),
    "cost_rose": ("cost up by {now} (need a cut of {need})", "费用反增 {now}（需降低 {need}）"),
    "need_lost": ("{now} tokens billed again (need {need})", "重复计费 {now} token（需 {need}）"),
    "need_across": ("{now} billed again at {time} (need {need})", "{time} 重复计费 {now} token（需 {need}）"),
    "impossible": ("Does not count: this API fixes where tools go.", "不算数：这个 API 规定了工具的位置，挪不了。"),
    "--freeze": ("Does not count: a frozen value goes stale.", "不算数：冻结之后，模型看到的就是过时的内容。"),
    "--round": ("Does not count: rounding hides the exact time.", "不算数：取整之后，模型就不知道准确时间了。"),
    "--edit": ("Does not count: the prompt must keep its words.", "不算数：提示词的内容不能删改。"),
    "other_edit": ("Does not count: {edit} changes what the model sees.", "不算数：{edit} 改变了模型看到的内容。"),
    "undo_it": ("u undoes it.", "按 u 撤销。"),
}
_DEBRIEF = {
    "debrief": ("Debrief", "复盘"),
    "formula": (
        "tokens lost × requests × (miss price − hit price)",
        "损失的 token × 请求数 ×（未命中单价 − 命中单价）",
    ),
    "READ": ("read", "命中"),
    "MISSED": ("missed", "没变却未命中"),
    "WASTED_TAIL": ("wasted tail", "断点之后重付"),
    "NEW": ("new", "新内容"),
    "as_sent": ("As sent", "原样发送"),
    "your_plan": ("Your plan", "你的方案"),
    "the_bill": ("The bill", "账单"),
    "term": ("{tokens} × {requests} × ({miss} − {hit}) ÷ 1M = {cost}",) * 2,
    "term_unpriced": ("{tokens} × {requests}; the price is unknown", "{tokens} × {requests}；单价未知"),
    "no_loss": ("no tokens lost", "没有损失"),
    "saves": ("{before} → {after}, which saves {saving}", "{before} → {after}，省下 {saving}"),
    "mean": (
        "Tokens lost is a mean, prices are for a million tokens, and all figures are rounded.",
        "损失的 token 取平均值，单价按每百万 token 计，数字都经过四舍五入。",
    ),
    "surcharge": (
        "A miss costs {miss}, not the list price of {ordinary}, since it is also written to the cache.",
        "未命中的内容还要写入缓存，所以单价是 {miss}，高于标价 {ordinary}。",
    ),
    "saves_less": ("The saving is {amount} less than the loss removed.", "实际省下的比消除的损失少 {amount}。"),
    "saves_more": ("The saving is {amount} more than the loss removed.", "实际省下的比消除的损失多 {amount}。"),
    "because_model": ("Some requests now pay another model's prices.", "部分请求改按另一个模型计价。"),
    "because_lifetime": ("Longer-lived entries cost more to write.", "缓存保留得越久，写入越贵。"),
    "because_markers": (
        "Only tokens ahead of the last marker pay to be written.",
        "只有最后一个标记之前的内容才收写入费。",
    ),
    "because_more": ("The plan sends {tokens} more tokens in all.", "新方案一共多发了 {tokens} 个 token。"),
    "because_fewer": ("The plan sends {tokens} fewer tokens in all.", "新方案一共少发了 {tokens} 个 token。"),
    "because_still_computed": (
        "{tokens} of the lost tokens are still computed, though no fault is now to blame.",
        "原先的损失里有 {tokens} 个 token 仍要计算，只是不再算作损失。",
    ),
    "because_also_read": (
        "{tokens} tokens that counted as new, or were rounded off, are now read too.",
        "另有 {tokens} 个原先算作新内容或被取整舍去的 token，现在也命中了。",
    ),
    "scaled": (
        "These {sessions} conversations took {requests} requests, so that is {daily} requests a day, for 30 days.",
        "这里 {sessions} 次对话共 {requests} 个请求，折合每天 {daily} 个请求，每月按 30 天算。",
    ),
    "prefill": (
        "First token is the mean time to compute the uncached tokens at that assumed rate; nothing was timed.",
        "首字延迟是按假定速率计算未命中 token 的平均耗时，并非实测。",
    ),
    "breaks": ("Breaks", "失效次数"),
    "billed_again": ("Billed again", "重复计费"),
    "at_time": ("At {time}", "其中 {time}"),
}


class Phrase:
    """A sentence with its figures, in no language yet."""

    TABLE: ClassVar[dict[str, tuple[str, str]]] = _SCREENS | _KEYS | _GOALS | _DEBRIEF

    def __init__(self, name: str, /, **values: object) -> None:
        self.name = name
        self.values = values

    def text(self, language: Language) -> str:
        return self.TABLE[self.name][language == "zh"].format(**self.values)
