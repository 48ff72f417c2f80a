//! Keeps in memory the nodes that cameras need, and chooses among them.

mod resident;
mod schedule;
mod select;
#[cfg(test)]
mod tests;
mod workers;

use std::sync::Arc;
use std::time::{Duration, Instant};

pub use resident::Load;
use resident::Resident;
use schedule::Schedule;
pub use select::{Draw, SelectOptions, Selection};
use workers::Workers;

use super::nodes::Loader;
use super::{Imagery, NodeId};
use crate::terrain::{Reservation, Terrain};
use crate::{Camera, Error, Result};

/// How often [`Streamer::finish`] tries a load before it gives up.
const ATTEMPTS: u32 = 3;

/// How a [`Streamer`] works.
#[derive(Clone)]
pub struct StreamOptions {
    /// The most that nodes and patches may take, with those being loaded. On a terrain with a budget
    /// of its own it is part of that budget, and at most half of it. Default: 512 MiB.
    pub memory_bytes: usize,
    /// Colours to load with the terrain.
    pub imagery: Option<Arc<dyn Imagery>>,
    /// Called on a loading thread whenever another [`Streamer::update`] would change something.
    pub wake: Option<Arc<dyn Fn() + Send + Sync>>,
}

impl Default for StreamOptions {
    fn default() -> Self {
        Self { memory_bytes: 512 << 20, imagery: None, wake: None }
    }
}

/// Where loading stands after an update.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Status {
    /// Loads that are running or about to. While there are any, more updates are due.
    pub loading: usize,
    /// Whether the budget keeps out something that the cameras need.
    pub short_of_memory: bool,
    /// Taken by nodes and patches, or set aside for those being loaded.
    pub bytes: usize,
    /// What `bytes` never exceeds.
    pub budget_bytes: usize,
    /// Loads that failed since the last update. They are tried again for as long as they are needed.
    pub failures: Vec<(Load, Error)>,
    /// When to update again, so that a failed load is tried again.
    pub retry_in: Option<Duration>,
}

/// Level of detail for a terrain: loads nodes in the background, and selects those to draw.
///
/// ```
/// use std::sync::Arc;
///
/// use quadrel::terrain::detail::{SelectOptions, Selection, StreamOptions, Streamer};
/// use quadrel::{Axis, Camera, Lens, Terrain, glam::dvec3, landscape::Landscape};
///
/// let terrain = Arc::new(Terrain::build(&Landscape::new(513, 513, 1)?)?);
/// let mut streamer = Streamer::new(terrain, &StreamOptions::default())?;
/// let lens = Lens::Perspective { fov_degrees: 60.0 };
/// let camera = Camera::new(dvec3(0.0, 0.0, 4000.0), dvec3(2500.0, 2500.0, 0.0), Axis::Z, lens, [1280, 720])?;
///
/// let mut selection = Selection::default();
/// // A frame loop calls `update`, which never waits.
/// streamer.finish(&[camera], &SelectOptions::default(), &mut selection)?;
/// assert!(selection.pixel_error() <= 1.0 && !selection.draws().is_empty());
/// # Ok::<(), quadrel::Error>(())
/// ```
pub struct Streamer {
    tree: Resident,
    schedule: Schedule,
    workers: Workers,
    _reservation: Reservation,
}

impl Streamer {
    /// Loads the root, and starts a loading thread for each thread of the current pool.
    ///
    /// Unless the terrain's source stores its [`CoarseNode`](super::stored::CoarseNode)s, this reads every
    /// tile to compute them, and keeps them beside the budget: 0.4 bytes a sample.
    pub fn new(terrain: Arc<Terrain>, options: &StreamOptions) -> Result<Self> {
        let budget =
            options.memory_bytes.min(terrain.memory().budget_bytes.map_or(usize::MAX, |bytes| bytes / 2));
        let root = NodeId::root(terrain.frame());
        let finest_image = options.imagery.as_ref().map(|imagery| imagery.finest_level().min(root.level));
        let loader = Loader::new(terrain.clone(), options.imagery.clone())?;
        let tree = Resident::new(&terrain, loader.node(root)?.ok_or(Error::NoSurface)?, finest_image);
        let schedule = Schedule::new(budget, &tree)?;
        let no_room = || Error::OutOfMemory("the terrain's memory budget has no room for more detail".into());
        let reservation = terrain.reserve(budget).ok_or_else(no_room)?;
        Ok(Self {
            tree,
            schedule,
            workers: Workers::start(loader, options.wake.clone())?,
            _reservation: reservation,
        })
    }

    /// Chooses among the nodes in memory, for up to 32 cameras at once. It loads nothing, and
    /// changes only `selection`, which also remembers the last frame so that detail holds steady.
    pub fn select(
        &self,
        cameras: &[Camera],
        options: &SelectOptions,
        selection: &mut Selection,
    ) -> Result<()> {
        selection.select(&self.tree, cameras, options)
    }

    /// Takes in what has loaded, selects, and starts the loads that are needed most. It never waits.
    pub fn update(
        &mut self,
        cameras: &[Camera],
        options: &SelectOptions,
        selection: &mut Selection,
    ) -> Result<Status> {
        options.check(cameras)?;
        let (now, mut failures) = (Instant::now(), Vec::new());
        for (load, result) in self.workers.finished() {
            failures.extend(
                self.schedule.receive(&mut self.tree, load, result, now).err().map(|error| (load, error)),
            );
        }
        self.select(cameras, options, selection)?;
        self.workers.take_back().for_each(|load| self.schedule.cancel(load));
        let (loads, status) = self.schedule.plan(&mut self.tree, selection, now);
        self.workers.submit(loads);
        Ok(Status { failures, ..status })
    }

    /// Waits until the selection is complete, or as fine as the budget allows. Fails if a load that
    /// it needs fails three times.
    pub fn finish(
        &mut self,
        cameras: &[Camera],
        options: &SelectOptions,
        selection: &mut Selection,
    ) -> Result<Status> {
        loop {
            let mut status = self.update(cameras, options, selection)?;
            let hopeless = |(load, _): &(Load, Error)| self.schedule.failures(*load) >= ATTEMPTS;
            if let Some(at) = status.failures.iter().position(hopeless) {
                return Err(status.failures.swap_remove(at).1);
            }
            match (status.loading, status.retry_in) {
                (0, None) => return Ok(status),
                (0, Some(delay)) => std::thread::sleep(delay),
                _ => self.workers.wait(),
            }
        }
    }
}

impl std::fmt::Debug for StreamOptions {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.debug_struct("StreamOptions").field("memory_bytes", &self.memory_bytes).finish_non_exhaustive()
    }
}

impl std::fmt::Debug for Streamer {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.debug_struct("Streamer").finish_non_exhaustive()
    }
}
