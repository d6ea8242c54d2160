//! Another instance of the server, on a thread and in a world of its own.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use crossbeam_channel::{Receiver, Sender, TryRecvError, unbounded};

use crate::config::Settings;
use crate::executor::Executor;

/// For the thread to end its server. If it is stuck in a download, the server still ends with our process.
const TIME_TO_END: Duration = Duration::from_millis(600);

pub(super) struct SecondServer<Order, Report> {
    orders: Option<Sender<Order>>,
    reports: Receiver<Result<Report>>,
    cancelled: Arc<AtomicBool>,
    ends_by: Option<Instant>,
}

/// The thread's side of it.
pub(super) struct Post<Order, Report> {
    pub orders: Receiver<Order>,
    reports: Sender<Result<Report>>,
}

impl<Order, Report> Post<Order, Report> {
    pub fn report(&self, report: Report) {
        // Nobody listens once the run is over.
        let _ = self.reports.send(Ok(report));
    }
}

impl<Order: Send + 'static, Report: Send + 'static> SecondServer<Order, Report> {
    /// `serve` gets an executor that has started nothing yet, and must brief it.
    pub fn start(settings: Settings, serve: fn(&mut Executor, &Post<Order, Report>) -> Result<()>) -> Self {
        let ((orders, inbox), (outbox, reports)) = (unbounded(), unbounded());
        let cancelled = Arc::new(AtomicBool::new(false));
        let (flag, post) = (cancelled.clone(), Post { orders: inbox, reports: outbox });
        let work = move |post: &Post<Order, Report>| {
            let mut executor = Executor::new(&Settings { verbose: false, ..settings })?;
            executor.cancel_on(flag);
            serve(&mut executor, post)
        };
        std::thread::spawn(move || work(&post).map_err(|error| post.reports.send(Err(error)).is_ok()));
        Self { orders: Some(orders), reports, cancelled, ends_by: None }
    }
}

impl<Order, Report> SecondServer<Order, Report> {
    /// If the thread has ended, [`Self::next_report`] says so.
    pub fn order(&self, order: Order) {
        let _ = self.orders.as_ref().map(|orders| orders.send(order));
    }

    /// Does not wait. After an error there is no server any more.
    pub fn next_report(&self) -> Option<Result<Report>> {
        match self.reports.try_recv() {
            Ok(report) => Some(report),
            Err(TryRecvError::Empty) => None,
            Err(TryRecvError::Disconnected) => Some(Err(anyhow!("its thread has ended"))),
        }
    }

    /// Does not wait, so that several can end side by side.
    pub fn cancel(&mut self) -> Instant {
        self.cancelled.store(true, Ordering::Relaxed);
        self.orders = None;
        *self.ends_by.get_or_insert_with(|| Instant::now() + TIME_TO_END)
    }
}

impl<Order, Report> Drop for SecondServer<Order, Report> {
    fn drop(&mut self) {
        let ends_by = self.cancel();
        while self.reports.recv_deadline(ends_by).is_ok() {}
    }
}
