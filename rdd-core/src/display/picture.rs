//! Groups of boxes with arrows between them, as SVG.
//!
//! The boxes stand in one column, in order, so no layout has to be searched for. An arrow that
//! skips a box bends around the left side.

use unicode_width::UnicodeWidthStr;

use super::{escaped, printable};

const CHARACTER: usize = 8;
const BOX: usize = 26;
const GAP: usize = 22;
const PADDING: usize = 10;
/// The room on the left, for the arrows that bend.
const MARGIN: usize = 70;

pub(crate) struct Shape {
    pub id: usize,
    pub label: String,
    /// The earlier boxes that point to it, and whether each arrow is dashed.
    pub arrows: Vec<(usize, bool)>,
}

/// Each group has a title, and the boxes in it.
pub(crate) fn svg(groups: &[(String, Vec<Shape>)]) -> String {
    let shapes = || groups.iter().flat_map(|(_, shapes)| shapes);
    let texts = shapes().map(|shape| &shape.label).chain(groups.iter().map(|(t, _)| t));
    let widest = texts.map(|text| printable(text).width()).max().unwrap_or(0);
    let (left, width) = (MARGIN + PADDING, widest * CHARACTER + 2 * PADDING);

    let mut tops = vec![0; shapes().map(|shape| shape.id + 1).max().unwrap_or(0)];
    let (mut body, mut y) = (String::new(), PADDING);
    for (title, shapes) in groups {
        let height = BOX + shapes.len() * (BOX + GAP);
        body += &rectangle(MARGIN, y, width + 2 * PADDING, height, "#eef2f7");
        body += &text(left + width, y, "end", title);
        for (index, shape) in shapes.iter().enumerate() {
            let top = y + BOX + index * (BOX + GAP);
            tops[shape.id] = top;
            body += &rectangle(left, top, width, BOX, "#fff");
            body += &text(left + PADDING, top, "start", &shape.label);
        }
        y += height + PADDING;
    }
    for shape in shapes() {
        for &(from, is_dashed) in &shape.arrows {
            body += &arrow(left, tops[from], tops[shape.id], is_dashed);
        }
    }
    let width = left + width + 2 * PADDING;
    format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='{width}' height='{y}' \
         viewBox='0 0 {width} {y}' font-family='monospace' font-size='13'>\n\
         <marker id='tip' viewBox='0 0 8 8' refX='8' refY='4' markerWidth='6' markerHeight='6' \
         orient='auto'><path d='M0 0L8 4L0 8z' fill='#57708f'/></marker>\n{body}</svg>\n"
    )
}

fn rectangle(x: usize, y: usize, width: usize, height: usize, fill: &str) -> String {
    format!(
        "<rect x='{x}' y='{y}' width='{width}' height='{height}' rx='4' fill='{fill}' \
         stroke='#9aa9bc'/>\n"
    )
}

fn text(x: usize, top: usize, anchor: &str, content: &str) -> String {
    let (y, content) = (top + BOX * 2 / 3, escaped(&printable(content)));
    format!("<text x='{x}' y='{y}' text-anchor='{anchor}' fill='#1c2733'>{content}</text>\n")
}

/// From the box whose top is at `from` to the one at `to`.
fn arrow(left: usize, from: usize, to: usize, is_dashed: bool) -> String {
    let path = if to.abs_diff(from) <= 2 * BOX + GAP + PADDING {
        format!("M{} {}V{to}", left + 2 * PADDING, from + BOX)
    } else {
        let bend = left - (2 * PADDING + to.abs_diff(from) / 6).min(left);
        let (from, to) = (from + BOX * 2 / 3, to + BOX / 3);
        format!("M{left} {from}C{bend} {from} {bend} {to} {left} {to}")
    };
    let dashes = if is_dashed { " stroke-dasharray='5 3'" } else { "" };
    format!(
        "<path d='{path}' fill='none' stroke='#57708f' stroke-width='1.5'{dashes} \
         marker-end='url(#tip)'/>\n"
    )
}
