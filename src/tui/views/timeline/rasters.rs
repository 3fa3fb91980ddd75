//! Keeping a raster of every visible lane. Each key is answered from the rasters at hand, however coarse,
//! while a better one is computed.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::axis::minimap_viewport;
use super::pools::{on_background_pool, on_interactive_pool};
use crate::analysis::lanes::{Cell, Grid, Lane, LaneCells, Raster, SliceSums};
use crate::engine::{Inputs, Part, Trace};
use crate::model::{Nanos, TimeRange};
use crate::tui::context::Context;
use crate::tui::jobs::Job;
use crate::tui::viewport::Viewport;

/// A view that decodes no more than this is computed afresh at each zoom, in some tens of
/// milliseconds. A wider one is resampled from a raster with finer cells.
const NARROW_BYTES: u64 = 24 << 20;
const NARROW_SLICES: u64 = 12;
/// About how many cells the first pass sums spans in. More would allow further zooming without a replay, but slow that pass.
const SUMMED_CELLS: usize = 800;
/// Reading this much takes no noticeable time, so a narrow raster may reach half a screen further on each
/// side.
const CHEAP_BYTES: u64 = 2 << 20;
/// The memory budget is divided by these to give the limit for one raster, and for those kept for later.
const RASTER_SHARE: usize = 16;
const KEPT_SHARE: usize = 16;
const MAX_KEPT: usize = 12;

/// How much a view may decode and still be narrow. It shrinks with the slices, so that small files can have wide views.
pub fn narrow_bytes(inputs: &Inputs) -> u64 {
    inputs
        .options
        .slice_bytes
        .map_or(NARROW_BYTES, |bytes| NARROW_BYTES.min((bytes as u64).saturating_mul(NARROW_SLICES)))
}

/// Empty sums for the first pass to fill, on a grid that suits the fully zoomed-out view. `None` if that view is narrow.
pub fn slice_sums(inputs: &Inputs, viewport: &Viewport) -> Option<SliceSums> {
    let whole = minimap_viewport(viewport, inputs.meta.duration);
    let parts = (SUMMED_CELLS / whole.columns()).clamp(2, 10);
    let is_wide = inputs.meta.slices.iter().map(|slice| slice.bytes).sum::<u64>() > narrow_bytes(inputs);
    is_wide.then(|| SliceSums::new(inputs, finer(whole.cell(), parts)))
}

#[derive(Clone)]
struct RasterRequest {
    lanes: Vec<Lane>,
    grid: Grid,
}

/// What the screen needs of a raster.
#[derive(Clone, Copy)]
struct Requirement {
    screen: Grid,
    is_narrow: bool,
}

impl Requirement {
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

/// The narrowest width that divides `cell` evenly into at most `max_parts` parts.
fn finer(cell: Nanos, max_parts: usize) -> Nanos {
    (1..=max_parts as Nanos).rfind(|parts| cell % parts == 0).map_or(cell, |parts| cell / parts)
}

/// The rasters at hand, and the jobs that compute better ones.
#[derive(Default)]
pub struct RasterCache {
    /// The newest is last.
    rasters: Vec<Raster>,
    /// Those of a provisional trace, which are drawn until its successor has one.
    outdated: Vec<Raster>,
    /// There are two jobs, so that a narrow view does not wait for a cancelled wide one to stop.
    narrow: Job<(), Raster>,
    wide: Job<(), Raster>,
    /// What was last asked for, so that a request that failed is not made again and again.
    last_request: Option<RasterRequest>,
    need: Option<Requirement>,
    resampled: FxHashMap<Lane, Option<LaneCells>>,
    is_exact: bool,
    /// The trace's activity is that of all spans, so within a scope, or for one of several inputs, it cannot stand in for a raster.
    has_scope: bool,
}

impl RasterCache {
    /// Whether every lane last asked for is shown at the screen's own resolution.
    pub fn is_exact(&self) -> bool {
        self.is_exact
    }

    /// Starts afresh for another trace, without leaving the screen empty meanwhile.
    pub fn outdate(&mut self) {
        self.outdated.append(&mut self.rasters);
        *self = Self { outdated: std::mem::take(&mut self.outdated), ..Self::default() };
    }

    pub fn is_outdated(&self) -> bool {
        !self.outdated.is_empty()
    }

    /// Takes in finished rasters, and notes what the screen now shows.
    pub fn refresh(&mut self, context: &Context) {
        let screen = context.viewport.grid();
        self.has_scope = context.scope.trace.is_filtered();
        for raster in [self.narrow.take(), self.wide.take()].into_iter().flatten() {
            self.rasters.push(raster);
            self.outdated.clear();
            self.resampled.clear();
            self.last_request = None;
        }
        if self.need.is_none_or(|need| need.screen != screen) {
            self.need = Some(Requirement { screen, is_narrow: is_narrow(&context.trace, screen.range()) });
            self.outdated.retain(|raster| raster.grid.range().covers(screen.range()));
            self.resampled.clear();
        }
    }

    /// A lane's cells on the screen's grid, from the best raster that has the lane.
    pub fn cells(&mut self, lane: Lane, trace: &Trace) -> Option<&LaneCells> {
        if !self.resampled.contains_key(&lane) {
            let screen = self.need?.screen;
            let outdated = || self.outdated.iter().rfind(|raster| raster.has(lane));
            let raster = self.best(lane).map(|best| &self.rasters[best]).or_else(outdated);
            let cells = match lane {
                Lane::StateCount(_, states)
                    if !self.has_scope
                        && trace.inputs.list().len() == 1
                        && raster.is_none_or(|raster| !raster.grid.range().covers(screen.range())) =>
                {
                    Some(LaneCells::of_activity(&trace.activity, states, screen))
                }
                _ => raster.and_then(|raster| LaneCells::new(raster, lane, screen)),
            };
            self.resampled.insert(lane, cells);
        }
        self.resampled[&lane].as_ref()
    }

    /// Starts a job if a `visible` lane lacks a good enough raster. That job also covers the `nearby` lanes.
    pub fn request(&mut self, visible: &[Lane], nearby: impl FnOnce() -> Vec<Lane>, context: &Context) {
        let Some(need) = self.need else { return };
        self.evict(visible, context.trace.memory() / KEPT_SHARE);
        let has = |lane, holds: &dyn Fn(Grid) -> bool| {
            self.best(lane).is_some_and(|best| holds(self.rasters[best].grid))
        };
        let lacks = |lane: &Lane| !has(*lane, &|grid| need.is_met(grid, *lane));
        let is_exact = visible.iter().all(|&lane| has(lane, &|grid| need.is_exact(grid)));
        let mut lanes: Vec<Lane> = visible.iter().copied().filter(lacks).collect();
        let is_sufficient = |request: &RasterRequest| {
            lanes.iter().all(|lane| request.lanes.contains(lane) && need.is_met(request.grid, *lane))
        };
        if !lanes.is_empty() && !self.last_request.as_ref().is_some_and(is_sufficient) {
            lanes.extend(nearby().into_iter().filter(lacks));
            self.start(lanes, need, context);
        } else if lanes.is_empty() {
            self.outdated.clear();
            self.cancel();
        }
        self.is_exact = is_exact && need.is_narrow;
    }

    /// Stops whatever is being computed.
    pub fn cancel(&mut self) {
        self.last_request = None;
        self.narrow.cancel();
        self.wide.cancel();
    }

    fn start(&mut self, mut lanes: Vec<Lane>, need: Requirement, context: &Context) {
        let mut seen = FxHashSet::default();
        lanes.retain(|lane| seen.insert(*lane));
        let sums =
            context.slice_sums.clone().filter(|sums| are_of_use(sums, need, &lanes, &context.scope.trace));
        let grid =
            sums.as_ref().map_or_else(|| choose_grid(&context.trace, need, &lanes), |sums| sums.grid());
        let request = RasterRequest { grid, lanes };
        let (trace, RasterRequest { lanes, grid }) = (Arc::clone(&context.scope.trace), request.clone());
        self.cancel();
        self.last_request = Some(request);
        let job = if need.is_narrow { &mut self.narrow } else { &mut self.wide };
        job.start(&context.jobs, "drawing", (), move |progress| {
            let build = || match &sums {
                Some(sums) => Raster::from_sums(&trace, &lanes, sums, progress),
                None => Raster::new(&trace, &lanes, grid, progress),
            };
            if need.is_narrow { on_interactive_pool(build) } else { on_background_pool(build) }
        });
    }

    fn best(&self, lane: Lane) -> Option<usize> {
        let need = self.need?;
        let rank = |&index: &usize| {
            let (grid, visible) = (self.rasters[index].grid, need.screen.range());
            let overlap = grid.range().intersection(visible).duration();
            (need.is_met(grid, lane), need.is_exact(grid), overlap, -grid.cell)
        };
        let is_of_use = |&index: &usize| {
            self.rasters[index].has(lane) && self.rasters[index].grid.range().touches(need.screen.range())
        };
        (0..self.rasters.len()).filter(is_of_use).max_by_key(rank)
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

/// Whether the sums are fine enough for a wide view, and leave less to replay than the view itself covers.
fn are_of_use(sums: &SliceSums, need: Requirement, lanes: &[Lane], trace: &Trace) -> bool {
    let unsummed = (0..trace.meta().slices.len()).filter(|&slice| !sums.has(slice));
    !need.is_narrow
        && !trace.is_filtered()
        && lanes.iter().all(|&lane| SliceSums::serves(lane) && need.is_met(sums.grid(), lane))
        && unsummed.map(|slice| trace.cost(Part::Slice(slice))).sum::<u64>()
            < cost(trace, need.screen.range())
}

fn cost(trace: &Trace, range: TimeRange) -> u64 {
    trace.parts(range).into_iter().map(|part| trace.cost(part)).sum()
}

/// Whether a range is cheap enough to compute exactly. It also counts as narrow if slices are so large that
/// zooming in would not make it much cheaper.
fn is_narrow(trace: &Trace, range: TimeRange) -> bool {
    let is_deep = || range.duration() < trace.extent().duration() / 16;
    let bytes = cost(trace, range);
    trace.is_provisional
        || bytes <= narrow_bytes(&trace.inputs)
        || is_deep() && bytes <= 3 * cost(trace, TimeRange::at(range.start.midpoint(range.end)))
}

fn choose_grid(trace: &Trace, Requirement { screen, is_narrow }: Requirement, lanes: &[Lane]) -> Grid {
    let visible = screen.range();
    if is_narrow {
        let around = visible.padded(visible.duration() / 2);
        let is_cheap = cost(trace, around) <= CHEAP_BYTES.max(cost(trace, visible) * 5 / 4);
        let range = if is_cheap { around } else { visible };
        let nests = lanes.iter().any(|lane| matches!(lane, Lane::Spans(_)));
        return Grid::over(range, finer(screen.cell, if nests { 4 } else { 1 }), screen.end);
    }
    let range = visible.padded(visible.duration() / 4);
    let cells = Grid::over(range, screen.cell, screen.end).count * lanes.len();
    let affordable = trace.memory() / RASTER_SHARE / size_of::<Cell>() / cells.max(1);
    Grid::over(range, finer(screen.cell, affordable.clamp(2, 10)), screen.end)
}
