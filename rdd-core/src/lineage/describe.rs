//! The lineage as text and as diagrams.

use std::collections::HashSet;
use std::fmt::{self, Write};

use super::{Checkpoint, Lineage, Snapshot};
use crate::display::{Shape, notebook, svg};

/// Deeper shuffles are not indented further, which keeps the text linear in the lineage.
const MAX_INDENT: usize = 16;

fn label(rdd: &Snapshot) -> String {
    let (node, state) = (&rdd.node, &rdd.state);
    let name = state.name.as_deref().map(|name| format!("{name} ")).unwrap_or_default();
    let mut label = format!("{name}{}[{}] from {}", node.kind, node.id, node.site);
    if let Some(level) = state.shown_level() {
        label += &format!(" [{level:?}]");
    }
    if state.checkpoint == Checkpoint::Stored {
        label += " [checkpointed]";
    }
    label
}

/// The lineage as a tree, children first. An RDD that is reached twice is expanded once.
pub(crate) fn debug_string(lineage: &Lineage) -> String {
    let mut lines = Vec::new();
    let mut seen = HashSet::new();
    // Each entry is an RDD, the shuffles between it and the root, and whether it ends a stage.
    let mut pending = vec![(lineage.rdds.len() - 1, 0_usize, true)];
    while let Some((position, depth, ends_stage)) = pending.pop() {
        let rdd = &lineage.rdds[position];
        let indent = |depth: usize| "   ".repeat(depth.min(MAX_INDENT));
        let prefix = match (ends_stage, depth) {
            (true, 0) => format!("({}) ", rdd.node.partitions),
            (true, _) => format!("{} +-({}) ", indent(depth - 1), rdd.node.partitions),
            (false, _) => format!("{} |  ", indent(depth)),
        };
        let is_new = seen.insert(position);
        lines.push(format!("{prefix}{}{}", label(rdd), if is_new { "" } else { " (see above)" }));
        for dependency in rdd.state.dependencies.iter().rev().filter(|_| is_new) {
            let shuffled = dependency.shuffle().is_some();
            pending.push((lineage.position(dependency), depth + usize::from(shuffled), shuffled));
        }
    }
    lines.join("\n")
}

/// The stages that would compute an RDD from nothing. Making it runs no job.
///
/// It has one stage for each shuffle and one for the result. The passes in which a sort samples
/// and `zip_with_index` counts are not among them.
#[derive(Clone, Debug)]
pub struct Plan {
    /// Parents first.
    stages: Vec<PlannedStage>,
    rdds: Vec<PlannedRdd>,
}

#[derive(Clone, Debug)]
struct PlannedStage {
    partitions: usize,
    /// The RDDs that no earlier stage computes.
    rdds: Vec<usize>,
    /// The RDD whose records it puts out.
    last: usize,
}

#[derive(Clone, Debug)]
struct PlannedRdd {
    label: String,
    /// Each parent, with the stage that shuffles it if one does.
    parents: Vec<(usize, Option<usize>)>,
}

impl Plan {
    pub(crate) fn new(lineage: &Lineage) -> Self {
        let mut shuffles = 0..;
        let rdds = Vec::from_iter(lineage.rdds.iter().map(|rdd| {
            let parents = rdd.state.dependencies.iter().map(|dependency| {
                (lineage.position(dependency), dependency.shuffle().and_then(|_| shuffles.next()))
            });
            PlannedRdd { label: label(rdd), parents: parents.collect() }
        }));
        let mut placed = vec![false; rdds.len()];
        let ends = lineage.shuffles().map(|shuffle| lineage.position(shuffle));
        let stages = ends.chain([rdds.len() - 1]).map(|last| {
            let (mut members, mut pending) = (Vec::new(), vec![last]);
            while let Some(rdd) = pending.pop() {
                if !std::mem::replace(&mut placed[rdd], true) {
                    members.push(rdd);
                    let narrow = rdds[rdd].parents.iter().filter(|(_, stage)| stage.is_none());
                    pending.extend(narrow.map(|(parent, _)| parent));
                }
            }
            members.sort_unstable();
            PlannedStage { partitions: lineage.rdds[last].node.partitions, rdds: members, last }
        });
        Self { stages: stages.collect(), rdds }
    }

    /// The number of stages: one more than the number of shuffles.
    pub fn stage_count(&self) -> usize {
        self.stages.len()
    }

    /// The plan in Graphviz's DOT language.
    pub fn to_dot(&self) -> String {
        let mut text = String::from("digraph plan {\n  node [shape=box];\n");
        for (index, stage) in self.stages.iter().enumerate() {
            text +=
                &format!("  subgraph cluster_{index} {{\n    label=\"{}\";\n", self.title(index));
            for &rdd in &stage.rdds {
                let label = &self.rdds[rdd].label;
                let label = label.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
                text += &format!("    rdd{rdd} [label=\"{label}\"];\n");
            }
            text += "  }\n";
        }
        for (from, to, is_shuffle) in self.edges() {
            let style = if is_shuffle { " [style=dashed, label=\"shuffle\"]" } else { "" };
            text += &format!("  rdd{from} -> rdd{to}{style};\n");
        }
        text + "}\n"
    }

    /// The plan as a Mermaid flowchart.
    pub fn to_mermaid(&self) -> String {
        let escape = |c: char| match c {
            '"' | '#' | '&' | '<' | '>' | '`' | '%' | '\n' | '\r' => format!("#{};", u32::from(c)),
            c => c.to_string(),
        };
        let mut text = String::from("flowchart TD\n");
        for (index, stage) in self.stages.iter().enumerate() {
            text += &format!("  subgraph stage{index} [\"{}\"]\n", self.title(index));
            for &rdd in &stage.rdds {
                let label = String::from_iter(self.rdds[rdd].label.chars().map(escape));
                text += &format!("    rdd{rdd}[\"{label}\"]\n");
            }
            text += "  end\n";
        }
        for (from, to, is_shuffle) in self.edges() {
            let arrow = if is_shuffle { "-. shuffle .->" } else { "-->" };
            text += &format!("  rdd{from} {arrow} rdd{to}\n");
        }
        text
    }

    /// The plan as an SVG picture, in which a shuffle is a dashed arrow.
    ///
    /// ```
    /// # let ctx = rdd::Context::local(2)?;
    /// let picture = ctx.range(0..9, 3).set_name("a < b").repartition(2).plan().to_svg();
    /// assert!(picture.contains("Stage 1, 2 partitions") && picture.contains("a &lt; b"));
    /// # Ok::<(), rdd::Error>(())
    /// ```
    pub fn to_svg(&self) -> String {
        let shape = |&id: &usize| {
            let PlannedRdd { label, parents } = &self.rdds[id];
            let arrows = parents.iter().map(|(parent, stage)| (*parent, stage.is_some())).collect();
            Shape { id, label: label.clone(), arrows }
        };
        let stages = self.stages.iter().enumerate();
        let groups =
            stages.map(|(i, stage)| (self.title(i), stage.rdds.iter().map(shape).collect()));
        svg(&Vec::from_iter(groups))
    }

    /// Draws the plan in a notebook. evcxr calls this on the last expression of a cell.
    pub fn evcxr_display(&self) {
        let (text, picture) = (self.to_string(), self.to_svg());
        // With its output closed, the notebook is gone.
        let _ = notebook::set_output([("text/plain", &text), ("image/svg+xml", &picture)]);
    }

    fn title(&self, stage: usize) -> String {
        format!("Stage {stage}, {} partitions", self.stages[stage].partitions)
    }

    /// Each parent with its child, and whether a shuffle lies between them.
    fn edges(&self) -> impl Iterator<Item = (usize, usize, bool)> {
        self.rdds.iter().enumerate().flat_map(|(child, rdd)| {
            rdd.parents.iter().map(move |&(parent, stage)| (parent, child, stage.is_some()))
        })
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, stage) in self.stages.iter().enumerate() {
            writeln!(f, "{}", self.title(index))?;
            if stage.rdds.is_empty() {
                writeln!(f, "  {} (see above)", self.rdds[stage.last].label)?;
            }
            for rdd in stage.rdds.iter().map(|&rdd| &self.rdds[rdd]) {
                write!(f, "  {}", rdd.label)?;
                for stage in rdd.parents.iter().filter_map(|(_, stage)| *stage) {
                    write!(f, " <- stage {stage}")?;
                }
                f.write_char('\n')?;
            }
        }
        Ok(())
    }
}
