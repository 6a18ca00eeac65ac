//! Runs slow jobs away from the loop thread.
//!
//! The jobs of one [`Background`] run one at a time, in the order given. In a seeded test no thread
//! is started, and the test decides when each job runs.

use std::cell::OnceCell;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::thread;

use ruvio_shared::sys;

type Job = Box<dyn FnOnce() + Send>;

/// Makes [`Background`]s.
#[derive(Clone)]
pub(crate) struct Helpers(Kind);

#[derive(Clone)]
enum Kind {
    Threads(Threads),
    #[cfg(test)]
    Manual(manual::Jobs),
}

#[derive(Clone)]
struct Threads {
    cores: Arc<[usize]>,
    wake: Arc<dyn Fn() + Send + Sync>,
}

/// A queue of jobs. Those still in it when it is dropped run all the same.
pub(crate) struct Background {
    kind: Kind,
    name: &'static str,
    thread: OnceCell<mpsc::Sender<Job>>,
    unfinished: Arc<AtomicUsize>,
}

impl Helpers {
    /// Jobs run on threads that may use any of `cores`, and `wake` is called after each.
    pub(crate) fn threads(cores: Vec<usize>, wake: Arc<dyn Fn() + Send + Sync>) -> Self {
        Self(Kind::Threads(Threads { cores: cores.into(), wake }))
    }

    /// Has the loop take a turn before the running job has ended.
    pub(crate) fn wake_loop(&self) {
        match &self.0 {
            Kind::Threads(threads) => (threads.wake)(),
            #[cfg(test)]
            Kind::Manual(_) => {}
        }
    }

    /// The thread starts with the first job. The kernel keeps 15 bytes of `name`.
    pub(crate) fn spawn(&self, name: &'static str) -> Background {
        Background {
            kind: self.0.clone(),
            name,
            thread: OnceCell::new(),
            unfinished: Arc::default(),
        }
    }
}

impl Background {
    pub(crate) fn run(&self, job: impl FnOnce() + Send + 'static) {
        let unfinished = self.unfinished.clone();
        unfinished.fetch_add(1, Ordering::Relaxed);
        let job = move || {
            job();
            unfinished.fetch_sub(1, Ordering::Release);
        };
        match &self.kind {
            Kind::Threads(threads) => {
                let thread = self.thread.get_or_init(|| threads.clone().start(self.name));
                thread.send(Box::new(job)).expect("no background job panics");
            }
            #[cfg(test)]
            Kind::Manual(jobs) => jobs.push(self.name, Box::new(job)),
        }
    }

    /// Whether a job is waiting or running.
    pub(crate) fn is_busy(&self) -> bool {
        self.unfinished.load(Ordering::Acquire) > 0
    }

    /// Returns once every job given so far is done.
    pub(crate) fn wait(&self) {
        #[cfg(test)]
        if let Kind::Manual(jobs) = &self.kind {
            while jobs.run_next(self.name) {}
        }
        if self.thread.get().is_some() {
            let (done, finished) = mpsc::channel();
            self.run(move || done.send(()).expect("the caller is waiting"));
            finished.recv().expect("no background job panics");
        }
    }
}

impl Threads {
    fn start(self, name: &'static str) -> mpsc::Sender<Job> {
        let (sender, jobs) = mpsc::channel::<Job>();
        let work = move || {
            // A new thread inherits the loop thread's one core.
            if let Err(error) = sys::confine_thread(&self.cores) {
                log::warn!("thread {name} shares the core of its shard: {error}");
            }
            for job in jobs {
                job();
                (self.wake)();
            }
        };
        thread::Builder::new().name(name.into()).spawn(work).expect("a worker can start threads");
        sender
    }
}

#[cfg(test)]
mod manual {
    use std::sync::Mutex;

    use super::*;

    /// Every waiting job, oldest first, with the name of its queue.
    #[derive(Clone, Default)]
    pub(super) struct Jobs(Arc<Mutex<Vec<(&'static str, Job)>>>);

    impl Jobs {
        pub(super) fn push(&self, name: &'static str, job: Job) {
            self.0.lock().unwrap().push((name, job));
        }

        pub(super) fn run_next(&self, queue: &str) -> bool {
            let mut jobs = self.0.lock().unwrap();
            let Some(index) = jobs.iter().position(|(name, _)| *name == queue) else {
                return false;
            };
            let (_, job) = jobs.remove(index);
            drop(jobs);
            job();
            true
        }
    }

    impl Helpers {
        /// Jobs wait for [`Self::step`] or [`Background::wait`].
        pub(crate) fn manual() -> Self {
            Self(Kind::Manual(Jobs::default()))
        }

        /// Runs the next job of a random queue, and says whether there was any.
        pub(crate) fn step(&self, rng: &mut fastrand::Rng) -> bool {
            let Kind::Manual(jobs) = &self.0 else { panic!("threads run their own jobs") };
            let queue = rng.choice(jobs.0.lock().unwrap().iter().map(|(name, _)| *name));
            queue.is_some_and(|queue| jobs.run_next(queue))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn jobs_run_in_order_on_a_named_thread_that_is_not_pinned() {
        let cores = sys::allowed_cores().unwrap();
        sys::pin_thread(cores[0]).unwrap();
        let (events, seen) = mpsc::channel();
        let wakes = events.clone();
        let wake = Arc::new(move || drop(wakes.send("wake".to_owned())));
        let background = Helpers::threads(cores.clone(), wake).spawn("slow");
        for number in 0..2 {
            let (events, cores) = (events.clone(), cores.clone());
            background.run(move || {
                assert_eq!(sys::allowed_cores().unwrap(), cores);
                events.send(format!("{} {number}", thread::current().name().unwrap())).unwrap();
            });
        }
        background.wait();
        let seen: Vec<String> = seen.try_iter().take(4).collect();
        assert_eq!(seen, ["slow 0", "wake", "slow 1", "wake"]);
    }

    #[test]
    fn manual_jobs_run_only_when_stepped_or_waited_for() {
        let helpers = Helpers::manual();
        let (first, second) = (helpers.spawn("first"), helpers.spawn("second"));
        let (events, seen) = mpsc::channel();
        for (number, queue) in [&first, &second, &first, &second].into_iter().enumerate() {
            let events = events.clone();
            queue.run(move || events.send(number).unwrap());
        }
        second.wait();
        while helpers.step(&mut fastrand::Rng::with_seed(1)) {}
        assert_eq!(seen.try_iter().collect::<Vec<_>>(), [1, 3, 0, 2]);
    }
}
