//! These run on a paused clock, which jumps to the next timer whenever every task waits.

use tokio::task::JoinSet;

use super::*;

fn attempt(throttle: &Arc<Throttle>, address: &str, name: &str, password: &str) -> AuthAttempt<()> {
    let (source, is_right) = (address.parse::<IpAddr>().unwrap().into(), password == "right");
    let password = PasswordHash::of(password.as_bytes());
    throttle.attempt(source, name.as_bytes(), &password, move || is_right.then_some(()))
}

async fn succeeds(attempt: AuthAttempt<()>) -> bool {
    attempt.outcome().await.is_some()
}

fn is_delayed(attempt: AuthAttempt<()>) -> bool {
    matches!(attempt, AuthAttempt::Delayed(_))
}

async fn guessed_at(address: &str) -> Arc<Throttle> {
    let throttle = Arc::default();
    for guess in 0..20 {
        assert!(!succeeds(attempt(&throttle, address, "admin", &guess.to_string())).await);
    }
    throttle
}

#[tokio::test(start_paused = true)]
async fn pauses_double_up_to_a_second_and_are_forgotten() {
    let throttle = Arc::default();
    let mut waits = Vec::new();
    for guess in 0..12 {
        let start = Instant::now();
        succeeds(attempt(&throttle, "192.0.2.1", "admin", &guess.to_string())).await;
        waits.push(start.elapsed().as_millis());
    }
    assert_eq!(waits, [0, 0, 0, 0, 0, 0, 100, 200, 400, 800, 1000, 1000]);
    assert_eq!(throttle.failures(), 12);

    sleep(FORGET_AFTER).await;
    for guess in ["a", "b", "c"] {
        assert!(!is_delayed(attempt(&throttle, "192.0.2.1", "admin", guess)));
    }
}

#[tokio::test(start_paused = true)]
async fn parallel_guesses_take_turns_but_cannot_keep_a_right_password_waiting() {
    let throttle = guessed_at("192.0.2.1").await;
    let start = Instant::now();
    let mut attempts = JoinSet::new();
    for place in 1..=100 {
        let password = if place == 50 { "right".to_owned() } else { format!("guess {place}") };
        let attempt = attempt(&throttle, "192.0.2.1", "admin", &password);
        attempts.spawn(async move { (succeeds(attempt).await, start.elapsed().as_secs()) });
    }
    let outcomes = attempts.join_all().await;
    assert_eq!(outcomes[..2], [(false, 1), (false, 2)]);
    assert!(outcomes[2..].iter().all(|(_, seconds)| *seconds == LONGEST_WAIT.as_secs()));
    assert_eq!(outcomes.iter().filter(|(is_right, _)| *is_right).count(), 1);
}

#[tokio::test(start_paused = true)]
async fn attempts_that_hang_up_learn_nothing_and_hold_up_no_one() {
    let throttle = guessed_at("192.0.2.1").await;
    for _ in 0..1000 {
        let abandoned = succeeds(attempt(&throttle, "192.0.2.1", "admin", "right"));
        assert!(tokio::time::timeout(Duration::ZERO, abandoned).await.is_err());
    }
    let start = Instant::now();
    assert!(succeeds(attempt(&throttle, "192.0.2.1", "admin", "right")).await);
    assert!(start.elapsed() <= LONGEST_PAUSE);
}

#[tokio::test(start_paused = true)]
async fn only_the_same_source_and_name_are_slowed() {
    for (guesser, same, other) in [
        ("192.0.2.1", "::ffff:192.0.2.1", "192.0.2.2"),
        ("2001:db8::1", "2001:db8::ffff:2", "2001:db8:0:1::1"),
    ] {
        let throttle = guessed_at(guesser).await;
        assert!(is_delayed(attempt(&throttle, same, "admin", "right")));
        assert!(!is_delayed(attempt(&throttle, other, "admin", "right")));
        assert!(!is_delayed(attempt(&throttle, guesser, "orders", "right")));
    }
}

#[tokio::test(start_paused = true)]
async fn an_old_password_is_slowed_without_slowing_the_new_one() {
    let throttle = Arc::default();
    for _ in 0..20 {
        succeeds(attempt(&throttle, "192.0.2.1", "orders", "old")).await;
    }
    assert!(is_delayed(attempt(&throttle, "192.0.2.1", "orders", "old")));
    assert!(!is_delayed(attempt(&throttle, "192.0.2.1", "orders", "right")));
}

#[tokio::test(start_paused = true)]
async fn invented_names_and_addresses_take_bounded_memory_and_clear_nothing_recent() {
    let throttle: Arc<Throttle> = Arc::default();
    for host in 0..MAX_SOURCES as u32 + 10 {
        attempt(&throttle, &std::net::Ipv4Addr::from_bits(host).to_string(), "admin", "guess");
    }
    sleep(LONGEST_PAUSE).await;
    let delayed = (0..100)
        .filter(|name| is_delayed(attempt(&throttle, "192.0.2.1", &name.to_string(), "guess")));
    assert_eq!(delayed.count(), 100 - MAX_NAMES - FREE_FAILURES as usize - 1);
    attempt(&throttle, "192.0.2.2", "admin", "guess");
    assert!(is_delayed(attempt(&throttle, "192.0.2.1", "another", "guess")));

    let records = throttle.records.lock();
    assert_eq!(records.0.len(), MAX_SOURCES);
    assert_eq!(records.0.values().map(Vec::len).max(), Some(MAX_NAMES + 1));
}
