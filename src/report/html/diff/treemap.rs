//! The treemap of a change: modules, their folders, files and functions.
//!
//! A tile's area is the bytes that came plus those that went, so growth and shrinkage do not hide each other.
//! Tiles too small to see are merged, which bounds their number whatever the number of functions.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;

use super::squarify::{Rectangle, squarify};
use crate::diff::{Change, CodeChange, Comparison, FunctionChange, ModuleChange};
use crate::model::identity::file_name;
use crate::report::outline::{Detail, ModuleNames};
use crate::report::wording::diff::{grouped, image_growth, signed};

/// About its pixels on a desktop. The page stretches it to the room that it has.
const CANVAS: Rectangle = Rectangle { x: 0.0, y: 0.0, width: 1000.0, height: 680.0 };
const SMALLEST_TILE: f64 = 1800.0;
/// A smaller group has no room for its heading and its parts, and is shown as one tile.
const SMALLEST_OPEN_GROUP: f64 = 12_000.0;

struct Node {
    label: String,
    /// The tooltip's first line.
    full_name: String,
    gained: u64,
    lost: u64,
    children: Vec<Node>,
}

impl Node {
    fn leaf(label: &str, full_name: String, growth: i64) -> Self {
        let (gained, lost) = (growth.max(0).unsigned_abs(), growth.min(0).unsigned_abs());
        Self { label: label.to_owned(), full_name, gained, lost, children: Vec::new() }
    }

    fn group(label: &str, full_name: &str, mut children: Vec<Node>) -> Self {
        children.retain(|child| child.weight() > 0);
        let gained = children.iter().map(|child| child.gained).sum();
        let lost = children.iter().map(|child| child.lost).sum();
        Self { label: label.to_owned(), full_name: full_name.to_owned(), gained, lost, children }
    }

    fn weight(&self) -> u64 {
        self.gained + self.lost
    }

    fn growth(&self) -> i64 {
        self.gained as i64 - self.lost as i64
    }
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum Direction {
    Grew,
    Shrank,
    /// Much of what came is made up for by what went.
    Mixed,
}

#[derive(Serialize)]
pub(super) struct Tile {
    label: String,
    growth: String,
    tooltip: String,
    direction: Direction,
    /// CSS, in percent of the tile around it.
    position: String,
    tiles: Vec<Tile>,
}

pub(super) fn tiles(comparison: &Comparison, names: &ModuleNames, detail: Detail) -> Vec<Tile> {
    let changed = comparison.modules.iter().filter(|module| module.change != Change::Same);
    let modules = changed.map(|module| module_node(module, &names.of(&module.module, module.machine)));
    lay_out(Node::group("", "", modules.collect()), CANVAS, detail)
}

fn module_node(module: &ModuleChange, name: &str) -> Node {
    let growth = image_growth(module);
    let Some(code) = module.code.as_ref().filter(|_| module.change == Change::Changed) else {
        let label = match module.change {
            Change::Added => format!("{name} (added)"),
            Change::Removed => format!("{name} (removed)"),
            Change::Changed | Change::Same => name.to_owned(),
        };
        return Node::leaf(&label, label.clone(), growth.unwrap_or(0));
    };
    let mut parts = source_nodes(code);
    parts.push(Node::leaf("not attributed", "Padding, and code without a name".to_owned(), code.unattributed.growth()));
    if let Some(growth) = growth {
        parts.push(Node::leaf("not code", "Data, headers and alignment".to_owned(), growth - code.code.growth()));
    }
    Node::group(name, name, parts)
}

fn function_node(function: &FunctionChange) -> Node {
    let name = &function.function;
    let (old, new) = (function.old_size.unwrap_or(0), function.new_size.unwrap_or(0));
    let place = function.file.as_ref().map(|file| format!(" in {file}")).unwrap_or_default();
    Node::leaf(name, format!("{name}{place}"), i64::from(new) - i64::from(old))
}

/// A folder with one file, and the only folder of a module, get no frame of their own.
fn source_nodes(code: &CodeChange) -> Vec<Node> {
    let mut by_file: BTreeMap<Option<&str>, Vec<Node>> = BTreeMap::new();
    for function in &code.functions {
        by_file.entry(function.file.as_deref()).or_default().push(function_node(function));
    }
    let mut by_folder: BTreeMap<&str, Vec<Node>> = BTreeMap::new();
    for (file, functions) in by_file {
        let path = file.unwrap_or("source not known");
        let folder = path.rsplit_once(['/', '\\']).map_or("", |(folder, _)| folder);
        by_folder.entry(folder).or_default().push(Node::group(file_name(path), path, functions));
    }
    let is_only_folder = by_folder.len() == 1;
    let mut nodes = Vec::new();
    for (folder, files) in by_folder {
        if is_only_folder || folder.is_empty() || files.len() == 1 {
            nodes.extend(files);
        } else {
            nodes.push(Node::group(&format!("{}/", file_name(folder)), folder, files));
        }
    }
    nodes
}

/// The children, largest first. Those under `least` become one that grew and one that shrank.
fn visible_children(parent: Node, least: f64) -> Vec<Node> {
    let (mut visible, small): (Vec<_>, Vec<_>) =
        parent.children.into_iter().partition(|child| child.weight() as f64 >= least);
    let (grown, shrunk): (Vec<_>, Vec<_>) = small.into_iter().partition(|child| child.growth() > 0);
    for nodes in [grown, shrunk] {
        if nodes.len() < 2 {
            visible.extend(nodes);
        } else {
            let label = format!("{} more", grouped(nodes.len() as u64));
            let full_name = format!("{label}, too small to show");
            visible.push(Node { children: Vec::new(), ..Node::group(&label, &full_name, nodes) });
        }
    }
    visible.sort_by_key(|child| Reverse(child.weight()));
    visible
}

fn lay_out(parent: Node, room: Rectangle, detail: Detail) -> Vec<Tile> {
    let least = parent.weight() as f64 * SMALLEST_TILE / room.area();
    let children = visible_children(parent, least);
    let weights: Vec<f64> = children.iter().map(|child| child.weight() as f64).collect();
    let places = squarify(&weights, Rectangle { x: 0.0, y: 0.0, ..room });
    children.into_iter().zip(places).map(|(child, place)| tile(child, place, room, detail)).collect()
}

fn tile(node: Node, place: Rectangle, room: Rectangle, detail: Detail) -> Tile {
    let growth = signed(node.growth());
    let mut tooltip = format!("{}\n{growth} bytes", detail.shorten(&node.full_name));
    if node.gained > 0 && node.lost > 0 {
        tooltip += &format!(": {} came and {} went", grouped(node.gained), grouped(node.lost));
    }
    let direction = if node.gained > 2 * node.lost {
        Direction::Grew
    } else if node.lost > 2 * node.gained {
        Direction::Shrank
    } else {
        Direction::Mixed
    };
    let (across, down) = (100.0 / room.width, 100.0 / room.height);
    let (left, top, width, height) = (place.x * across, place.y * down, place.width * across, place.height * down);
    let is_open = !node.children.is_empty() && place.area() >= SMALLEST_OPEN_GROUP;
    Tile {
        label: detail.shorten(&node.label),
        growth,
        tooltip,
        direction,
        position: format!("left:{left:.2}%;top:{top:.2}%;width:{width:.2}%;height:{height:.2}%"),
        tiles: if is_open { lay_out(node, place, detail) } else { Vec::new() },
    }
}
