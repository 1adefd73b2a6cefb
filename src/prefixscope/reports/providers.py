"""The same traffic under each rule set, as sent and at its best."""

from msgspec import Struct

from prefixscope.analysis import Analysis
from prefixscope.caches.routes import Routes
from prefixscope.caches.rules import IDEAL, Rules
from prefixscope.caches.simulator import Totals
from prefixscope.diagnosis.advice import what_happened
from prefixscope.diagnosis.causes import Cause
from prefixscope.diagnosis.findings import Finding, Findings
from prefixscope.prompts.inert import brief
from prefixscope.whatif.edit import Progress, carry_on
from prefixscope.whatif.plan import Plan
from prefixscope.whatif.search import best_plan
from prefixscope.whatif.simulation import Simulation
from prefixscope.words import counted, money, percent, seconds, short


class Provider(Struct, frozen=True, eq=False):
    name: str
    model: str
    """The model whose rules and prices stand for the set. Safe to show."""
    own: bool
    """The log was sent to it."""
    rules: Rules
    routes: Routes

    @property
    def lifetime(self) -> str:
        """The default one, and the longer one that a request can ask for."""
        rules = self.rules
        if not rules.lifetime:
            return "until full" if rules.kind == "capacity" else "for ever"
        longest = max([rules.lifetime, *rules.retention.values()])
        return " / ".join(dict.fromkeys(map(seconds, (rules.lifetime, longest)))).replace("60 min", "1 h")

    def expense(self, outcome: "Outcome") -> str:
        """Dollars, or on one's own server the tokens computed."""
        cost = outcome.totals.cost
        if cost is None and not self.rules.hosted:
            return f"{short(outcome.totals.computed)} tok"
        return "≥" * (self.rules.upper_bound and cost is not None) + money(cost)

    def story(self, outcome: "Outcome") -> str:
        totals, loss = outcome.totals, outcome.main_loss
        expense = f"{totals.computed:,} tokens computed" if totals.cost is None else self.expense(outcome)
        text = f"{'at most ' * (self.rules.upper_bound and totals.read > 0)}{percent(totals.hit_rate)} read, {expense}."
        if loss and loss.cause is not Cause.EXPIRED:
            text += f" The largest loss: {what_happened(loss.blame)}."
        if outcome.expired_tokens:
            cost = "" if outcome.expired_cost is None else f" ({money(outcome.expired_cost)})"
            requests = counted(outcome.expired_requests, "request")
            text += f" Expiry loses {outcome.expired_tokens:,} tokens{cost} in {requests}."
        return text


class Outcome(Struct):
    plan: Plan
    totals: Totals
    expired_requests: int
    expired_tokens: int
    expired_cost: float | None
    main_loss: Finding | None

    @property
    def expired_share(self) -> float:
        """Of all input tokens, so it compares with the hit rate."""
        return self.expired_tokens / (self.totals.input or 1)


def as_sent(analysis: Analysis, provider: Provider, progress: Progress = carry_on) -> Outcome:
    """`progress` is called often, and may raise to cancel."""
    return _outcome(analysis.workbench_for(provider.routes).as_sent, progress)


def at_best(analysis: Analysis, provider: Provider, progress: Progress = carry_on) -> Outcome:
    workbench = analysis.workbench_for(provider.routes)
    findings = analysis.findings if provider.own else _findings(workbench.as_sent, progress)
    return _outcome(workbench.run(best_plan(workbench, findings, progress)), progress)


def _findings(simulation: Simulation, progress: Progress) -> list[Finding]:
    findings = Findings()
    for index in range(len(simulation.calls)):
        progress()
        with simulation.bench.tree.store.lock:
            findings.add([simulation.verdict(index)])
    return findings.by_cost()


def providers(analysis: Analysis) -> list[Provider]:
    """The log's own first, the ideal cache last."""
    sent, tokenizer = analysis.log.routes, analysis.log.store.tokenizer
    book, models = sent.rulebook, analysis.tokens_by_model
    main = models.most_common(1)[0][0]
    logged = brief(main or "no model", 48) + f" +{len(models) - 1}" * (len(models) > 1)
    rules = next(call.route.rules for call in analysis.as_sent.calls if call.prompt.setup.model == main)
    own = " + ".join(analysis.rule_names)
    providers = [Provider(own, logged, True, rules, Routes(book, tokenizer, sent.forced, hypothetical=True))]
    for name in sorted(book.names, key=lambda name: name == IDEAL):
        if name != own:
            example = book.rules("", "", name).example
            routes = Routes(book, tokenizer, name, example, hypothetical=True)
            rules = book.rules(example or main, "", name)
            providers.append(Provider(name, example or (logged if rules.hosted else "your own"), False, rules, routes))
    return providers


def _outcome(simulation: Simulation, progress: Progress) -> Outcome:
    findings = _findings(simulation, progress)
    main_loss = next((finding for finding in findings if finding.wasted_tokens and not finding.expected), None)
    lost = next((finding for finding in findings if finding.cause is Cause.EXPIRED), None)
    expired = (len(lost.numbers), lost.wasted_tokens, lost.wasted_cost) if lost else (0, 0, 0.0)
    return Outcome(simulation.plan, simulation.totals, *expired, main_loss)


def caveats(provider: Provider) -> list[str]:
    """What a reader must know to trust one provider's figures."""
    rules = provider.rules
    notes = []
    if rules.upper_bound:
        notes.append("Its hits are best effort, so these figures are an upper bound.")
    if rules.name == IDEAL:
        notes.append("The textbook cache: exact to the token, never expiring, with no charge for writes.")
    if not rules.hosted:
        room = "" if rules.capacity or rules.slots else ", with room for every prompt"
        notes.append(f"Your own server{room}. Computed tokens stand in for dollars.")
    if not provider.own:
        notes.append("Token counts are the log's own; another model's tokenizer would give others.")
    return notes
