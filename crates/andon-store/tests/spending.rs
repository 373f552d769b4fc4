//! The daily cap under any interleaving of calls.
#![cfg(test)]

use andon_core::id::TicketId;
use andon_core::usage::{Admission, Call, Usage, Usd};
use andon_store::{Account, Caps, Store};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

const CAP: u64 = 1000;
const RESERVE: u64 = 120;
const CAPS: Caps = Caps {
    usd_per_run: Usd(u64::MAX),
    tokens_per_run: u64::MAX,
    turns_per_run: u64::MAX,
    usd_per_day: Usd(CAP),
    tokens_per_day: u64::MAX,
};

fn costing(usd: u64) -> Usage {
    Usage { priced_usd: Usd(usd), ..Usage::default() }
}

fn reserve(store: &Store, ticket: usize, others_run: bool) -> Admission {
    let call = Call { provider: "p".into(), model: "m".into(), reserve: costing(RESERVE) };
    store.reserve(&TicketId::new(ticket.to_string()), 1, &call, &CAPS, &|_| others_run).unwrap()
}

#[test]
fn nobody_waits_for_the_reserve_of_a_process_that_died() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open(&folder.path().join("ledger")).unwrap();
    while matches!(reserve(&store, 0, true), Admission::Admitted(_)) {}
    assert_eq!(reserve(&store, 1, true), Admission::Wait);
    assert!(matches!(reserve(&store, 1, false), Admission::Capped(_)));
}

proptest! {
    #![proptest_config(Config { cases: 20, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn the_cap_is_passed_by_one_call_at_most_and_refuses_nothing_early(steps in prop::collection::vec((0..16_usize, 0..=RESERVE), 120)) {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(&folder.path().join("ledger")).unwrap();
        let (mut in_flight, mut settled) = ([None; 16], 0);
        for (ticket, cost) in steps {
            if let Some(call) = in_flight[ticket].take() {
                store.settle(call, costing(cost)).unwrap();
                store.settle(call, costing(0)).unwrap();
                settled += cost;
            } else {
                let admission = reserve(&store, ticket, true);
                prop_assert_eq!(matches!(admission, Admission::Capped(_)), settled >= CAP);
                in_flight[ticket] = if let Admission::Admitted(call) = admission { Some(call) } else { None };
            }
            let held = RESERVE * in_flight.iter().flatten().count() as u64;
            prop_assert_eq!(store.spent(Account::Today).unwrap().priced_usd, Usd(settled + held));
            prop_assert!(settled + held < CAP + RESERVE);
        }
    }
}
