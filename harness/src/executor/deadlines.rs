//! How long to wait for a reply, from the settings and from how fast each tool has been.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use wallfacer_engine::triage::Patience;

/// The least that we wait for a tool whose speed we know.
const SHORTEST_DEADLINE: Duration = Duration::from_secs(1);
pub const BRIEF_DEADLINE: Duration = Duration::from_millis(100);
/// A tool that takes this long twice in a row may be pausing.
const NOTICEABLE: Duration = Duration::from_millis(100);
const REPLIES_TO_KNOW_A_TOOL: u32 = 3;
/// The search waits for a tool's tasks in full until two were slow, and then for two in so many.
const SLOW_TASKS_PER_FULL_WAIT: u32 = 32;

#[derive(Clone)]
pub struct Deadlines {
    timeout: Duration,
    start_timeout: Duration,
    /// By tool or method.
    speeds: HashMap<String, Speed>,
    /// The tools and methods whose hang is reported or being confirmed, so that waiting it out again would tell nothing.
    known_hangs: HashSet<String>,
    /// By tool, how many tasks took long or were left unfinished.
    slow_tasks: HashMap<String, u32>,
}

#[derive(Clone, Default)]
struct Speed {
    replies: u32,
    slowest: Duration,
    last_success: Duration,
    /// The longest that two successful calls in a row have both taken.
    habit: Duration,
}

impl Deadlines {
    pub fn new(timeout: Duration, start_timeout: Duration) -> Self {
        Self {
            timeout,
            start_timeout,
            speeds: HashMap::new(),
            known_hangs: HashSet::new(),
            slow_tasks: HashMap::new(),
        }
    }

    pub fn timeout(&self) -> Duration {
        self.timeout
    }

    /// Returns the timeout that it replaces.
    pub fn set_timeout(&mut self, timeout: Duration) -> Duration {
        std::mem::replace(&mut self.timeout, timeout)
    }

    pub fn set_start_timeout(&mut self, timeout: Duration) {
        self.start_timeout = timeout;
    }

    pub fn for_start(&self) -> Duration {
        self.start_timeout
    }

    pub fn for_reply(&self, subject: &str, is_tool: bool, patience: Patience) -> Duration {
        let speed = self.speeds.get(subject);
        let is_unknown = is_tool && speed.is_none_or(|speed| speed.replies < REPLIES_TO_KNOW_A_TOOL);
        // A tool that always hangs never becomes known by its replies.
        let is_given_up = patience == Patience::Brief && self.known_hangs.contains(subject);
        match patience {
            Patience::Doubled => 2 * self.timeout,
            Patience::BriefTwice => {
                (2 * self.for_reply(subject, is_tool, Patience::Brief)).max(SHORTEST_DEADLINE / 2)
            }
            Patience::Full => self.timeout,
            _ if is_unknown && !is_given_up => self.timeout,
            _ => (5 * speed.map_or(Duration::ZERO, |speed| speed.slowest))
                .max(if patience == Patience::Brief { BRIEF_DEADLINE } else { SHORTEST_DEADLINE })
                .min(self.timeout),
        }
    }

    pub fn note_reply(&mut self, subject: &str, elapsed: Duration, is_success: bool) {
        let speed = self.speeds.entry(subject.to_owned()).or_default();
        (speed.replies, speed.slowest) = (speed.replies.saturating_add(1), speed.slowest.max(elapsed));
        if is_success {
            speed.habit = speed.habit.max(elapsed.min(std::mem::replace(&mut speed.last_success, elapsed)));
        }
    }

    /// How long a slow tool is wont to take, or else zero. A longer sleep is a timer's, such as that of an idle server's
    /// shutdown.
    pub fn habit(&self, subject: &str) -> Duration {
        self.speeds.get(subject).map(|speed| speed.habit).filter(|it| *it >= NOTICEABLE).unwrap_or_default()
    }

    /// How long a task is followed, unless the call's own deadline is shorter.
    pub fn for_task(&self, tool: &str, patience: Patience) -> Duration {
        let slow = self.slow_tasks.get(tool).copied().unwrap_or(0);
        let is_in_a_hurry = matches!(patience, Patience::Learned | Patience::Brief);
        if is_in_a_hurry && slow % SLOW_TASKS_PER_FULL_WAIT >= 2 { BRIEF_DEADLINE } else { Duration::MAX }
    }

    /// `took` is `None` for a task that was left unfinished.
    pub fn note_task(&mut self, tool: &str, took: Option<Duration>) {
        if took.is_none_or(|took| took > SHORTEST_DEADLINE) {
            *self.slow_tasks.entry(tool.to_owned()).or_default() += 1;
        }
    }

    pub fn note_hang(&mut self, subject: &str) {
        self.known_hangs.insert(subject.to_owned());
    }

    pub fn forget_hang(&mut self, subject: &str) {
        self.known_hangs.remove(subject);
    }

    /// Takes in the speeds that another instance of the server has shown.
    pub fn merge(&mut self, other: Self) {
        for (subject, Speed { replies, slowest, .. }) in other.speeds {
            let speed = self.speeds.entry(subject).or_default();
            (speed.replies, speed.slowest) = (speed.replies.max(replies), speed.slowest.max(slowest));
        }
    }

    pub fn is_known_to_hang(&self, subject: &str) -> bool {
        self.known_hangs.contains(subject)
    }
}
