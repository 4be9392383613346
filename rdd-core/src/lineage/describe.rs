//! The lineage as text and as diagrams.

use std::collections::HashSet;
use std::fmt::{self, Write};

use super::{Checkpoint, Lineage, Snapshot};
use crate::display::{Picture, Shape, notebook};

/// Deeper shuffles are not indented further, which keeps the text linear in the lineage.
const MAX_INDENT: usize = 16;

fn label(rdd: &Snapshot) -> String {
    let (node, state) = (&rdd.node, &rdd.state);
    let name = state.name.as_deref().map(|name| format!("{name} ")).unwrap_or_default();
    let mut label = format!("{name}{}[{}] from {}", node.kind, node.id, node.site);
    if let Some(persist) = state.persist.as_ref().filter(|it| !it.is_transient) {
        label += &format!(" [{:?}]", persist.level);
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
        self.diagram(&Syntax {
            start: "digraph plan {\n  node [shape=box];\n",
            stage: |index, title| {
                format!("  subgraph cluster_{index} {{\n    label=\"{title}\";\n")
            },
            rdd: |index, label| {
                let label = label.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
                format!("    rdd{index} [label=\"{label}\"];\n")
            },
            stage_end: "  }\n",
            narrow: |from, to| format!("  rdd{from} -> rdd{to};\n"),
            shuffle: |from, to| {
                format!("  rdd{from} -> rdd{to} [style=dashed, label=\"shuffle\"];\n")
            },
            end: "}\n",
        })
    }

    /// The plan as a Mermaid flowchart.
    pub fn to_mermaid(&self) -> String {
        self.diagram(&Syntax {
            start: "flowchart TD\n",
            stage: |index, title| format!("  subgraph stage{index} [\"{title}\"]\n"),
            rdd: |index, label| {
                let escape = |c: char| match c {
                    '"' | '#' | '&' | '<' | '>' | '`' | '%' | '\n' | '\r' => {
                        format!("#{};", u32::from(c))
                    }
                    c => c.to_string(),
                };
                format!("    rdd{index}[\"{}\"]\n", String::from_iter(label.chars().map(escape)))
            },
            stage_end: "  end\n",
            narrow: |from, to| format!("  rdd{from} --> rdd{to}\n"),
            shuffle: |from, to| format!("  rdd{from} -. shuffle .-> rdd{to}\n"),
            end: "",
        })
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
        Picture { groups: groups.collect() }.svg()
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

    fn diagram(&self, syntax: &Syntax) -> String {
        let mut text = syntax.start.to_owned();
        for (index, stage) in self.stages.iter().enumerate() {
            text += &(syntax.stage)(index, &self.title(index));
            text.extend(stage.rdds.iter().map(|&rdd| (syntax.rdd)(rdd, &self.rdds[rdd].label)));
            text += syntax.stage_end;
        }
        for (index, rdd) in self.rdds.iter().enumerate() {
            for &(parent, stage) in &rdd.parents {
                text +=
                    &if stage.is_some() { syntax.shuffle } else { syntax.narrow }(parent, index);
            }
        }
        text + syntax.end
    }
}

/// How one diagram language spells the parts of a plan.
struct Syntax {
    start: &'static str,
    stage: fn(usize, &str) -> String,
    rdd: fn(usize, &str) -> String,
    stage_end: &'static str,
    narrow: fn(usize, usize) -> String,
    shuffle: fn(usize, usize) -> String,
    end: &'static str,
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
