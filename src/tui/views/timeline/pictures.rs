//! Keeping a picture of every visible lane. Each key is answered from the rasters at hand, however
//! coarse, while a better one is computed.

use std::sync::{Arc, LazyLock};

use rayon::{ThreadPool, ThreadPoolBuilder};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::lanes::{Cell, Grid, Lane, Raster, Strip};
use crate::engine::Trace;
use crate::model::{Nanos, TimeRange};

use crate::tui::context::Context;
use crate::tui::jobs::Job;

/// A view that decodes no more than this is computed afresh at each zoom, in some tens of
/// milliseconds. A wider one is resampled from a raster with finer cells.
const NARROW_BYTES: u64 = 24 << 20;
/// Reading this much is as good as free, so a narrow raster reaches half a screen further on each side.
const CHEAP_BYTES: u64 = 2 << 20;
/// The shares of the memory budget for the cells of one raster, and for those kept for later.
const RASTER_SHARE: usize = 16;
const KEPT_SHARE: usize = 16;
const MAX_KEPT: usize = 12;

/// Workers of its own, so that a narrow view never queues behind a pass over the whole file. Their
/// work is brief and a key waits for it, so they keep the priority of the thread that starts them.
static EXPRESS: LazyLock<Option<ThreadPool>> =
    LazyLock::new(|| ThreadPoolBuilder::new().num_threads(rayon::current_num_threads().min(4)).build().ok());

pub fn without_queueing<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    match &*EXPRESS {
        Some(pool) => pool.install(work),
        None => work(),
    }
}

#[derive(Clone)]
struct Plan {
    lanes: Vec<Lane>,
    grid: Grid,
}

/// What a raster must be to need no replacing.
#[derive(Clone, Copy)]
struct Need {
    screen: Grid,
    is_narrow: bool,
}

impl Need {
    fn is_exact(self, grid: Grid) -> bool {
        self.is_narrow && self.screen.cell % grid.cell == 0 && grid.range().covers(self.screen.range())
    }

    fn is_met(self, grid: Grid, lane: Lane) -> bool {
        match lane {
            // Finer cells show how deep the short calls go.
            Lane::Spans(_) if self.is_narrow => {
                self.is_exact(grid) && grid.cell <= finer(self.screen.cell, 4)
            }
            _ if self.is_narrow => self.is_exact(grid),
            _ => grid.cell <= self.screen.cell && grid.range().covers(self.screen.range()),
        }
    }
}

/// The narrowest cell that goes into this one a whole number of times, and at most `most`.
fn finer(cell: Nanos, most: usize) -> Nanos {
    (1..=most as Nanos).rfind(|parts| cell % parts == 0).map_or(cell, |parts| cell / parts)
}

#[derive(Default)]
pub struct Pictures {
    /// Newest last.
    rasters: Vec<Raster>,
    /// Apart, so that a narrow view does not wait for a cancelled wide one to notice.
    narrow: Job<(), Raster>,
    wide: Job<(), Raster>,
    /// What was last asked for, so that a request that failed is not made again and again.
    last_plan: Option<Plan>,
    need: Option<Need>,
    strips: FxHashMap<Lane, Option<Strip>>,
    is_exact: bool,
}

impl Pictures {
    pub fn new() -> Self {
        LazyLock::force(&EXPRESS);
        Self::default()
    }

    /// Whether every lane last asked for is shown at the screen's own resolution.
    pub fn is_exact(&self) -> bool {
        self.is_exact
    }

    /// Takes in finished rasters, and notes what the screen now shows.
    pub fn refresh(&mut self, context: &Context) {
        let screen = context.viewport.grid();
        for raster in [self.narrow.take(), self.wide.take()].into_iter().flatten() {
            self.rasters.push(raster);
            self.strips.clear();
            self.last_plan = None;
        }
        if self.need.is_none_or(|need| need.screen != screen) {
            self.need = Some(Need { screen, is_narrow: is_narrow(&context.trace, screen.range()) });
            self.strips.clear();
        }
    }

    /// The best there is of a lane, if there is anything.
    pub fn strip(&mut self, lane: Lane, trace: &Trace) -> Option<&Strip> {
        if !self.strips.contains_key(&lane) {
            let screen = self.need?.screen;
            let raster = self.best(lane).map(|best| &self.rasters[best]);
            let strip = match lane {
                Lane::Census(kind)
                    if raster.is_none_or(|raster| !raster.grid.range().covers(screen.range())) =>
                {
                    Some(Strip::of_activity(&trace.activity, kind, screen))
                }
                _ => raster.and_then(|raster| Strip::new(raster, lane, screen)),
            };
            self.strips.insert(lane, strip);
        }
        self.strips[&lane].as_ref()
    }

    /// Sees to it that the `visible` lanes get a good picture. If that takes a reading, it covers
    /// the `nearby` lanes too.
    pub fn request(&mut self, visible: &[Lane], nearby: impl FnOnce() -> Vec<Lane>, context: &Context) {
        let Some(need) = self.need else { return };
        self.evict(visible, context.trace.memory() / KEPT_SHARE);
        let has = |lane, holds: &dyn Fn(Grid) -> bool| {
            self.best(lane).is_some_and(|best| holds(self.rasters[best].grid))
        };
        let lacks = |lane: &Lane| !has(*lane, &|grid| need.is_met(grid, *lane));
        let is_exact = visible.iter().all(|&lane| has(lane, &|grid| need.is_exact(grid)));
        let mut lanes: Vec<Lane> = visible.iter().copied().filter(lacks).collect();
        let will_do =
            |plan: &Plan| lanes.iter().all(|lane| plan.lanes.contains(lane) && need.is_met(plan.grid, *lane));
        if !lanes.is_empty() && !self.last_plan.as_ref().is_some_and(will_do) {
            lanes.extend(nearby().into_iter().filter(lacks));
            self.start(lanes, need, context);
        } else if lanes.is_empty() {
            self.rest();
        }
        self.is_exact = is_exact && need.is_narrow;
    }

    /// Stops whatever is being computed.
    pub fn rest(&mut self) {
        self.last_plan = None;
        self.narrow.cancel();
        self.wide.cancel();
    }

    fn start(&mut self, mut lanes: Vec<Lane>, need: Need, context: &Context) {
        let mut seen = FxHashSet::default();
        lanes.retain(|lane| seen.insert(*lane));
        let plan = Plan { grid: plan_grid(&context.trace, need, &lanes), lanes };
        let (trace, Plan { lanes, grid }) = (Arc::clone(&context.trace), plan.clone());
        self.last_plan = Some(plan);
        if need.is_narrow {
            self.wide.cancel();
            self.narrow.start(&context.jobs, "drawing", (), move |progress| {
                without_queueing(|| Raster::new(&trace, &lanes, grid, progress))
            });
        } else {
            self.narrow.cancel();
            self.wide.start(&context.jobs, "drawing", (), move |progress| {
                Raster::new(&trace, &lanes, grid, progress)
            });
        }
    }

    fn best(&self, lane: Lane) -> Option<usize> {
        let need = self.need?;
        let merit = |&index: &usize| {
            let (grid, visible) = (self.rasters[index].grid, need.screen.range());
            (
                need.is_met(grid, lane),
                need.is_exact(grid),
                grid.range().intersection(visible).duration(),
                -grid.cell,
            )
        };
        let is_of_use = |&index: &usize| {
            self.rasters[index].has(lane) && self.rasters[index].grid.range().touches(need.screen.range())
        };
        (0..self.rasters.len()).filter(is_of_use).max_by_key(merit)
    }

    /// Drops rasters that the screen does not use, the cheapest to make again first.
    fn evict(&mut self, visible: &[Lane], budget: usize) {
        loop {
            let used: Vec<usize> = visible.iter().filter_map(|&lane| self.best(lane)).collect();
            let spare: Vec<usize> = (0..self.rasters.len()).filter(|index| !used.contains(index)).collect();
            let bytes: usize = spare.iter().map(|&index| self.rasters[index].bytes()).sum();
            let cheapest = spare.iter().min_by_key(|&&index| self.rasters[index].grid.range().duration());
            match cheapest.filter(|_| bytes > budget || spare.len() > MAX_KEPT) {
                Some(&index) => drop(self.rasters.remove(index)),
                None => return,
            }
        }
    }
}

fn cost(trace: &Trace, range: TimeRange) -> u64 {
    trace.parts(range).into_iter().map(|part| trace.cost(part)).sum()
}

/// Also where slices are so large that zooming in would not make it much cheaper.
fn is_narrow(trace: &Trace, range: TimeRange) -> bool {
    let is_deep = || range.duration() < trace.extent().duration() / 16;
    let bytes = cost(trace, range);
    bytes <= NARROW_BYTES
        || is_deep() && bytes <= 3 * cost(trace, TimeRange::at(range.start.midpoint(range.end)))
}

fn plan_grid(trace: &Trace, Need { screen, is_narrow }: Need, lanes: &[Lane]) -> Grid {
    let visible = screen.range();
    if is_narrow {
        let around = visible.padded(visible.duration() / 2);
        let range = if cost(trace, around) <= CHEAP_BYTES.max(cost(trace, visible) * 5 / 4) {
            around
        } else {
            visible
        };
        let nests = lanes.iter().any(|lane| matches!(lane, Lane::Spans(_)));
        return Grid::over(range, finer(screen.cell, if nests { 4 } else { 1 }), screen.end);
    }
    let range = visible.padded(visible.duration() / 4);
    let cells = Grid::over(range, screen.cell, screen.end).count * lanes.len();
    let affordable = trace.memory() / RASTER_SHARE / size_of::<Cell>() / cells.max(1);
    Grid::over(range, finer(screen.cell, affordable.clamp(2, 10)), screen.end)
}
