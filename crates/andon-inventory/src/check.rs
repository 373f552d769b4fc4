//! What one assertion demands, whichever framework spells it.

use crate::code::{Class, Code, Token, hash};
use crate::language::{Family, Language};
use crate::words::{Words, among};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Relation {
    /// The same object, or equal with no conversion.
    Identical,
    Equal,
    /// Equal but for order, case or type.
    Equivalent,
    Close,
    /// Contains or matches.
    Part,
    Above,
    Below,
    Type,
    Truthy,
    Throws,
    /// An error value is absent.
    Succeeds,
    /// A matcher or helper that only its name describes.
    Named,
    /// Reaching this place fails the test.
    Unreachable,
    /// Holds whatever the code does.
    Always,
}

/// An operand as it is written, and with the variables in it replaced by their values.
#[derive(Clone, Debug, Default)]
pub struct Operand<'s> {
    pub written: Vec<Token<'s>>,
    pub value: Vec<Token<'s>>,
    pub written_digest: u64,
    pub digest: u64,
    /// The digest of the value once the helpers in it are replaced by what they return.
    pub unfolded: Option<u64>,
}

impl<'s> Operand<'s> {
    pub fn new(code: &[Token<'s>]) -> Self {
        Self { written: code.bare().to_vec(), ..Self::default() }
    }

    pub fn resolve(&mut self, value: Vec<Token<'s>>) {
        self.written_digest = self.written.digest();
        self.digest = value.digest();
        self.value = value;
        self.value.shrink_to_fit();
    }

    /// How much this looks like the expected side of a comparison.
    fn expectedness(&self) -> i8 {
        let name = Words::of(self.written.last().map_or("", |token| token.text));
        if self.written.iter().all(|token| !token.is_word()) {
            4
        } else if name.any("want wanted expected expect exp golden") {
            3
        } else if name.any("got actual result") {
            -1
        } else {
            // Go and C# write the names of functions with a capital.
            let is_call = matches!(self.written[..], [name, open, ..] if open.text == "(" && !among(name.text, "Ok Err Some"));
            i8::from(self.written.is_data() && !is_call)
        }
    }
}

#[derive(Clone, Debug)]
pub struct Check<'s> {
    pub relation: Relation,
    pub negated: bool,
    /// The words of the matcher.
    pub matcher: Words,
    /// The first word of the call, which tells one library from another.
    pub library: String,
    pub subject: Operand<'s>,
    pub expected: Operand<'s>,
    pub tolerance: Operand<'s>,
    /// Whether the tolerance counts decimal places, so that more is stricter.
    pub counts_places: bool,
    /// Whether a bound admits the limit itself.
    pub inclusive: bool,
    /// How many other conditions would satisfy it too.
    pub alternatives: usize,
}

const NEGATIONS: &str = "not no never ne neq doesnt isnt";
const FILLER: &str = "assert asserts prop debug to be is are should must have has been that it and \
    with value does of a an expect require t which";

impl<'s> Check<'s> {
    pub fn new(relation: Relation, subject: &[Token<'s>], expected: &[Token<'s>]) -> Self {
        Self {
            relation,
            negated: false,
            matcher: Words::default(),
            library: String::new(),
            subject: Operand::new(subject),
            expected: Operand::new(expected),
            tolerance: Operand::default(),
            counts_places: false,
            inclusive: false,
            alternatives: 0,
        }
    }

    pub fn digest(&self) -> u64 {
        let operands = [&self.subject, &self.expected, &self.tolerance].map(|side| side.digest);
        let name = (self.relation == Relation::Named).then(|| self.matcher.phrase());
        let shape = (
            self.relation,
            self.negated,
            self.inclusive,
            self.alternatives,
            self.is_debug_only(),
            self.accepts_subtypes(),
        );
        hash(&(shape, name, operands, self.subject.written_digest))
    }

    /// Whether the other check has the same operands in the opposite order.
    pub fn mirrors(&self, other: &Check<'_>) -> bool {
        let same = |a: &Operand<'_>, b: &Operand<'_>| {
            a.digest == b.digest || a.written_digest == b.written_digest
        };
        same(&self.subject, &other.expected) && same(&self.expected, &other.subject)
    }

    /// Equal for two checks that both say that the same thing is empty, or that it is not.
    pub fn emptiness(&self) -> Option<(u64, bool)> {
        let (subject, expected) = (&self.subject.written[..], &self.expected.value[..]);
        let thing = match (subject, expected) {
            ([thing @ .., last], _) if last.text == LENGTH && expected.is_one("0") => thing,
            (_, [text]) if text.is_text() && text.value().is_empty() => subject,
            (_, [open, close]) if open.opens() && close.closes() => subject,
            _ => return None,
        };
        self.is_equality().then(|| (thing.digest(), self.negated))
    }

    pub fn is_debug_only(&self) -> bool {
        self.library == "debug"
    }

    pub fn accepts_subtypes(&self) -> bool {
        self.relation == Relation::Throws && self.matcher.any("any catch")
    }

    pub fn is_equality(&self) -> bool {
        use Relation::{Close, Equal, Equivalent, Identical};
        matches!(self.relation, Identical | Equal | Equivalent | Close)
    }

    /// How few values satisfy it.
    pub fn strength(&self) -> u8 {
        let is_length = self.subject.written.last().is_some_and(|last| last.text == LENGTH);
        match self.relation {
            Relation::Always => 0,
            _ if self.negated && self.is_equality() => 1,
            Relation::Truthy | Relation::Succeeds | Relation::Unreachable => 2,
            Relation::Type => 3,
            Relation::Above | Relation::Below => 4,
            _ if is_length && !self.expected.written.is_one("0") => 5,
            Relation::Part | Relation::Named | Relation::Throws => 5,
            Relation::Close => 6,
            Relation::Equivalent => 7,
            Relation::Equal | Relation::Identical => 8,
        }
    }

    /// Reads Go's `cmp.Diff(want, got) == ""` as the comparison that it makes.
    pub fn see_through_diff(&mut self) {
        let value = self.subject.value.clone();
        if self.is_equality()
            && let Some(diff) = value.chain().last().filter(|link| link.name == "Diff")
            && let [want, got, ..] = diff.arguments()[..]
        {
            *self = Self::new(Relation::Equal, got, want).orient();
            for operand in [&mut self.subject, &mut self.expected, &mut self.tolerance] {
                operand.resolve(operand.written.clone());
            }
        }
    }

    /// Puts the expected side second. A tie keeps the order that it has.
    fn orient(mut self) -> Self {
        if self.subject.expectedness() > self.expected.expectedness() {
            std::mem::swap(&mut self.subject, &mut self.expected);
            self.relation = match self.relation {
                Relation::Above => Relation::Below,
                Relation::Below => Relation::Above,
                other => other,
            };
        }
        self
    }

    /// Brings the many spellings of one demand to a single form.
    fn settle(mut self, language: &Language) -> Self {
        if self.is_equality() || matches!(self.relation, Relation::Above | Relation::Below) {
            self = self.orient();
        }
        if self.negated && matches!(self.relation, Relation::Above | Relation::Below) {
            let above = self.relation == Relation::Above;
            self.relation = if above { Relation::Below } else { Relation::Above };
            (self.negated, self.inclusive) = (false, !self.inclusive);
        }
        if let Some(measured) = measured(&self.subject.written) {
            self.subject = Operand::new(&length_of(measured));
        }
        if let [boxed, _, name] = self.expected.written[..]
            && boxed.text == "Boolean"
        {
            self.expected = Operand::new(&[Token::new(
                if name.text == "TRUE" { "true" } else { "false" },
                name.at,
            )]);
        }
        let expected = self.expected.written.clone();
        if self.is_equality() && expected.is_one("true false") {
            let is_strict = language.family == Family::JavaScript
                || self.relation == Relation::Identical && language.family == Family::Python;
            if !is_strict {
                (self.relation, self.expected) = (Relation::Truthy, Operand::default());
                self.negated ^= expected.is_one("false");
            }
        } else if self.is_equality() && expected.is_one("null") && !self.negated && self.is_error()
        {
            (self.relation, self.expected) = (Relation::Succeeds, Operand::default());
        } else if self.is_equality()
            && let Some(approx) = expected.chain().last().filter(|link| link.name == "approx")
            && let [value, rest @ ..] = &approx.arguments()[..]
        {
            (self.relation, self.expected) = (Relation::Close, Operand::new(value));
            let mut tolerances = rest.iter().map(|item| item.keyed().map_or(*item, |key| key.1));
            self.tolerance = Operand::new(tolerances.next_back().unwrap_or_default());
        } else if self.relation == Relation::Below
            && let Some(distance) = self.subject.written.clone().chain().last()
            && distance.name.eq_ignore_ascii_case("abs")
            && let inside = distance.inside.filter(|inside| !inside.is_empty())
            && let [one, other] = inside.unwrap_or(distance.receiver).bare().parts("-")[..]
        {
            self = Self { tolerance: self.expected, ..Self::new(Relation::Close, one, other) };
            self = self.orient();
        }
        self
    }

    pub fn is_error(&self) -> bool {
        matches!(self.subject.written[..], [name] if among(Words::of(name.text).last(), "err error"))
    }

    /// The checks that make a condition true, or false when `negated`.
    pub fn of_condition(code: &[Token<'s>], negated: bool, language: &Language) -> Vec<Self> {
        let mut checks = Vec::new();
        let mut pending = vec![(code, negated, 0)];
        while let Some((code, negated, alternatives)) = pending.pop() {
            let code = code.bare();
            let (any, all) = (code.parts("|| or"), code.parts("&& and"));
            let is_any = any.len() > 1;
            let parts = if is_any { any } else { all };
            if is_deferred(code, language) {
                checks.push(Self {
                    negated,
                    alternatives,
                    ..Self::new(Relation::Truthy, code, &[])
                });
            } else if parts.len() > 1 && is_any == negated {
                pending.extend(parts.into_iter().rev().map(|part| (part, negated, alternatives)));
            } else if let [one, other] = parts[..]
                && Self::are_opposites(one, other, language)
            {
                checks.push(Self::new(Relation::Always, code, &[]));
            } else if parts.len() > 1 {
                let holds = |part: &&&[Token<'s>]| {
                    part.bare().is_one(if negated { "false" } else { "true 1" })
                };
                // Go writes the real comparison last: `if enabled && got != want`.
                let main = if negated { parts[parts.len() - 1] } else { parts[0] };
                let main = parts.iter().find(holds).map_or(main, |part| *part);
                pending.push((main, negated, alternatives + parts.len() - 1));
            } else if let [not, rest @ ..] = code
                && not.is_not()
            {
                let more = rest.iter().take_while(|token| token.is_not()).count();
                pending.push((&rest[more..], negated ^ (more % 2 == 0), alternatives));
            } else {
                let mut check = Self::of_comparison(code, language);
                check.negated ^= negated;
                check.alternatives += alternatives;
                checks.push(check.settle(language));
            }
        }
        checks
    }

    fn are_opposites(one: &[Token<'s>], other: &[Token<'s>], language: &Language) -> bool {
        let [one, other] = [one, other].map(|code| {
            let is_negated = code[0].is_not();
            let check = Self::of_comparison(code[usize::from(is_negated)..].bare(), language);
            let operands = [&check.subject, &check.expected].map(|side| side.written.digest());
            ((check.relation, operands), check.negated ^ is_negated)
        });
        one.0 == other.0 && one.1 != other.1
    }

    fn of_comparison(code: &[Token<'s>], language: &Language) -> Self {
        if let Some(at) = code
            .operator("== != === !== < <= > >= in is not instanceof")
            .or_else(|| code.outermost().find(|&at| matches!(code[at].text, "not in" | "is not")))
        {
            let sign = code[at].text;
            let second = code.get(at + 1).filter(|next| among(next.text, "not in"));
            let (left, right) = (&code[..at], &code[at + 1 + usize::from(second.is_some())..]);
            let mut check = match sign {
                "==" | "!=" => Self::new(Relation::Equal, left, right),
                "<" | "<=" => Self::new(Relation::Below, left, right),
                ">" | ">=" => Self::new(Relation::Above, left, right),
                "in" if right.is_data()
                    && !left.is_data()
                    && right.first().is_some_and(Token::opens) =>
                {
                    let choices = right.enclosed(0).items();
                    let first = Self::new(Relation::Equal, left, choices.first().unwrap_or(&right));
                    Self { alternatives: choices.len().saturating_sub(1), ..first }
                }
                "in" | "not" => Self::new(Relation::Part, right, left),
                "instanceof" => Self::new(Relation::Type, left, right),
                _ => Self::new(Relation::Identical, left, right),
            };
            check.negated = sign.starts_with('!') || second.is_some();
            check.inclusive = matches!(sign, "<=" | ">=");
            return check;
        }
        let chain = code.chain();
        if let Some(last) = chain.last().filter(|link| link.inside.is_some()) {
            let matcher = Words::of(last.name);
            let mut operands = last.arguments();
            if operands.len() < 2 && !last.receiver.is_empty() {
                operands.insert(0, last.receiver);
            }
            let compares = "equal equals eq contains includes starts ends prefix suffix matches \
                startswith endswith isinstance isclose allclose";
            if let ("is ok" | "is err", [result]) = (matcher.phrase(), &operands[..]) {
                return Self {
                    negated: matcher.any("err"),
                    ..Self::new(Relation::Succeeds, result, &[])
                };
            }
            if let ("is some", [option]) = (matcher.phrase(), &operands[..]) {
                return Self {
                    negated: true,
                    ..Self::new(Relation::Equal, option, &[Token::new("None", 0)])
                };
            }
            let is_state = matches!(matcher.phrase(), "is empty" | "is none");
            if operands.len() >= 2 && matcher.any(compares) || is_state && operands.len() == 1 {
                let mut check = Self::of_matcher(matcher, &operands, language);
                if last.name == "matches" && last.receiver.is_empty() {
                    check.relation = Relation::Equal;
                    check.alternatives = check.expected.written.count("|");
                }
                return check;
            }
        }
        Self::new(Relation::Truthy, code, &[])
    }

    /// The checks of a matcher such as `not to equal`. The subject is the first operand.
    pub fn of_call(matcher: Words, operands: &[&[Token<'s>]], language: &Language) -> Vec<Self> {
        let check = Self::of_matcher(matcher, operands, language).settle(language);
        let states_truth = check.relation == Relation::Truthy
            || check.is_equality() && check.expected.written.is_one("true false");
        if states_truth {
            let negated = check.negated ^ check.expected.written.is_one("false");
            let inner = Self::of_condition(&check.subject.written, negated, language);
            let is_plain = matches!(&inner[..], [only] if only.relation == Relation::Truthy && only.alternatives == 0);
            if !is_plain || check.relation == Relation::Truthy {
                return inner;
            }
        }
        vec![check]
    }

    fn of_matcher(matcher: Words, operands: &[&[Token<'s>]], language: &Language) -> Self {
        let (named, plain): (Vec<&[Token<'s>]>, Vec<_>) = operands.iter().partition(|operand| {
            operand.keyed().is_some_and(|(key, _)| !among(&key, "expected actual"))
        });
        let operand =
            |index: usize| plain.get(index).map_or(&[][..], |o| o.keyed().map_or(*o, |key| key.1));
        let relation = relation_of(&matcher, plain.len());
        let mut check = Self::new(relation, operand(0), operand(1));
        check.negated = matcher.iter().filter(|word| among(word, NEGATIONS)).count() % 2 == 1;
        check.inclusive = matcher.any("equal equals least most gte lte ge le");
        let constant = |text| Operand::new(&[Token::new(text, 0)]);
        let rest = || {
            let named = named.iter().filter(|o| !among(o[0].text, "msg message because reason"));
            plain
                .iter()
                .skip(1)
                .chain(named)
                .flat_map(|o| o.iter().copied().chain([Token::new(",", 0)]))
                .collect::<Vec<_>>()
        };
        match relation {
            Relation::Named | Relation::Throws => check.expected = Operand::new(&rest()),
            Relation::Truthy | Relation::Succeeds => check.expected = Operand::default(),
            _ if matcher.any("exactly called") => check.expected = Operand::new(&rest()),
            _ => {}
        }
        if let Some(state) =
            matcher.iter().find_map(state_of).filter(|_| relation == Relation::Equal)
        {
            check.expected = constant(state);
            check.negated ^= matcher.any("defined exist exists");
        }
        if relation == Relation::Equal && matcher.any("empty single length len size count") {
            check.subject = Operand::new(&length_of(operand(0)));
        }
        check.negated ^= matcher.any("falsy");
        let wants_error =
            if check.negated { matcher.any("succeed") } else { matcher.any("occurred") };
        if relation == Relation::Succeeds && !wants_error {
            check.negated = false;
        } else if wants_error || matcher.any("error") && relation == Relation::Truthy {
            check = Self {
                negated: true,
                expected: constant("null"),
                ..Self::new(Relation::Equal, operand(0), &[])
            };
        }
        if check.is_equality() && !matcher.any("exactly called") {
            let keys = "places delta abs rel rtol atol abs_tol rel_tol epsilon precision tolerance \
                decimal max_relative";
            let by_name = named.iter().filter_map(|o| o.keyed()).find(|(key, _)| among(key, keys));
            let third = Some(operand(2)).filter(|third| {
                third.number().is_some()
                    || relation == Relation::Close && !third.iter().any(Token::is_text)
            });
            if let Some(tolerance) = by_name.as_ref().map(|key| key.1).or(third) {
                check.relation = Relation::Close;
                check.tolerance = Operand::new(tolerance);
                let is_whole = tolerance.iter().all(|token| !token.text.contains(['.', 'e']));
                check.counts_places = match by_name {
                    Some((key, _)) => among(&key, "places precision decimal"),
                    None if language.family == Family::CSharp => {
                        is_whole && matcher.phrase() == "equal"
                    }
                    None => {
                        matcher.any("almost") || matcher.phrase() == "to be close to" && is_whole
                    }
                };
            }
        }
        let mut leniencies = leniencies(operands, language);
        if leniencies > 0 && matches!(check.relation, Relation::Equal | Relation::Identical) {
            (check.relation, leniencies) = (Relation::Equivalent, leniencies - 1);
        }
        if check.is_equality() || check.relation == Relation::Part {
            check.alternatives += leniencies;
        }
        Self { matcher, ..check }
    }
}

/// How many options after the two sides of a comparison tell it to overlook a difference.
fn leniencies(operands: &[&[Token<'_>]], language: &Language) -> usize {
    let overlooks = |name: &str| Words::of(name).any("ignore ignoring ignorecase insensitive");
    let is_lenient = |option: &[Token<'_>]| match option.keyed() {
        Some((key, value)) if value.is_one("false") => Words::of(&key).any("check strict"),
        Some((key, _)) if overlooks(&key) => true,
        // MSTest takes `ignoreCase` by position.
        None if option.is_one("true") => language.family == Family::CSharp,
        _ => option.iter().any(|token| token.is_word() && overlooks(token.text)),
    };
    // A message and the values in it come last.
    let options = operands.iter().skip(2).take_while(|option| !option.iter().all(Token::is_text));
    options.filter(|option| is_lenient(option)).count()
}

/// Whether code is a function or a generator in a language where those count as true.
pub fn is_deferred(code: &[Token<'_>], language: &Language) -> bool {
    let starts = |word| code.first().is_some_and(|first| first.text == word);
    let holds = |word| code.outermost().any(|at| code[at].text == word);
    match language.family {
        Family::Python => starts("lambda") || holds("for"),
        Family::JavaScript => {
            holds("=>") || starts("function") && code.last().is_some_and(|last| last.text == "}")
        }
        _ => false,
    }
}

/// The value that a word such as `empty` stands for.
fn state_of(word: &str) -> Option<&'static str> {
    match word {
        "null" | "nil" | "none" | "exist" | "exists" => Some("null"),
        "undefined" | "defined" => Some("undefined"),
        "empty" | "zero" => Some("0"),
        "single" => Some("1"),
        "true" => Some("true"),
        "false" => Some("false"),
        _ => None,
    }
}

fn relation_of(matcher: &Words, operands: usize) -> Relation {
    let any = |list| matcher.any(list);
    if any("catch throw throws thrown raise raises panic panics reject rejects rejected warns") {
        Relation::Throws
    } else if any("called") {
        if any("with times") { Relation::Equal } else { Relation::Named }
    } else if any("error") && any("no if") || any("occurred succeed") {
        Relation::Succeeds
    } else if any("greater above gt gte ge least") {
        Relation::Above
    } else if any("less below lt lte le most") {
        Relation::Below
    } else if any("almost close approx approximately delta epsilon isclose allclose near relative")
    {
        Relation::Close
    } else if any("instance isinstance instanceof type assignable") && !any("same") {
        Relation::Type
    } else if any("ignoring ignore equivalent equivalents unordered members elements fold")
        || any("any") && any("order")
        || any("equal") && any("count values loose")
    {
        Relation::Equivalent
    } else if any("snapshot") || any("exactly") && any("contains") {
        Relation::Equal
    } else if any("contain contains containing include includes in match matches regex regexp \
        subset starts ends start end startswith endswith prefix suffix like substring property \
        range between one")
    {
        Relation::Part
    } else if matcher.iter().any(|word| state_of(word).is_some()) {
        Relation::Equal
    } else if any("strict same") {
        Relation::Identical
    } else if any("equal equals equalf eq eql ne neq length len size count exactly") {
        Relation::Equal
    } else if any("truthy falsy ok") || matcher.phrase() == "error" {
        Relation::Truthy
    } else if matcher.iter().all(|word| among(word, FILLER) || among(word, NEGATIONS)) {
        match matcher.last() {
            "be" | "is" | "not" if operands > 1 => {
                if any("should") {
                    Relation::Equal
                } else {
                    Relation::Identical
                }
            }
            _ if any("be is") && operands > 1 => Relation::Named,
            _ => Relation::Truthy,
        }
    } else {
        Relation::Named
    }
}

const LENGTH: &str = "#length";

fn length_of<'s>(code: &[Token<'s>]) -> Vec<Token<'s>> {
    code.bare()
        .iter()
        .copied()
        .chain([Token { text: LENGTH, class: Class::Symbol, at: 0 }])
        .collect()
}

/// The `x` of `len(x)`, `x.length` and their relatives.
fn measured<'t, 's>(code: &'t [Token<'s>]) -> Option<&'t [Token<'s>]> {
    match code {
        [name, open, ..]
            if name.text == "len" && open.text == "(" && code.step(1) == code.len() =>
        {
            Some(code.enclosed(1))
        }
        [rest @ .., dot, name]
        | [rest @ .., dot, name, Token { text: "(", .. }, Token { text: ")", .. }]
            if dot.is_dot() && among(name.text, "len length size Length Count") =>
        {
            Some(rest)
        }
        _ => None,
    }
}
