//! Aligns columns, a batch of rows at a time.

use std::io::{self, Write};

use unicode_width::UnicodeWidthStr;

use super::Cell;

/// This many rows are buffered to work out the column widths. Later batches can only widen a
/// column.
const BATCH_ROWS: usize = 2000;
/// One huge name overflows its column, rather than padding every other row.
const MAX_WIDTH: usize = 80;

#[derive(Default)]
pub(super) struct Table {
    rows: Vec<Vec<String>>,
    columns: Vec<Column>,
}

#[derive(Clone, Default)]
struct Column {
    width: usize,
    is_numeric: bool,
}

impl Table {
    pub fn push(&mut self, cells: &[Cell], out: &mut impl Write) -> io::Result<()> {
        let row: Vec<String> = cells.iter().map(Cell::to_string).collect();
        self.columns.resize(cells.len(), Column::default());
        for ((column, cell), text) in self.columns.iter_mut().zip(cells).zip(&row) {
            column.width = column.width.max(text.width().min(MAX_WIDTH));
            column.is_numeric |= cell.is_numeric();
        }
        self.rows.push(row);
        if self.rows.len() >= BATCH_ROWS {
            self.flush(out)?;
        }
        Ok(())
    }

    pub fn flush(&mut self, out: &mut impl Write) -> io::Result<()> {
        for row in self.rows.drain(..) {
            let mut line = String::new();
            for (column, text) in self.columns.iter().zip(&row) {
                let padding = " ".repeat(column.width.saturating_sub(text.width()));
                if column.is_numeric {
                    line.extend([&padding, text, "  "]);
                } else {
                    line.extend([text, &padding, "  "]);
                }
            }
            writeln!(out, "{}", line.trim_end())?;
        }
        Ok(())
    }
}
