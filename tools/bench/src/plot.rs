//! The report's SVG plots.

use std::path::Path;

use anyhow::Result;
use plotters::coord::Shift;
use plotters::prelude::*;

use crate::mode::Mode;
use crate::results::{Cell, Results, Runs};
use crate::stats::{Ratio, median};

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;

const FONT: &str = "sans-serif";
const SIZE: (u32, u32) = (900, 400);
/// Grey for stock, then Okabe and Ito's colours, which colour-blind readers can tell apart.
const COLORS: [RGBColor; 8] = [
    RGBColor(130, 130, 130),
    RGBColor(0, 114, 178),
    RGBColor(230, 159, 0),
    RGBColor(86, 180, 233),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(213, 94, 0),
    RGBColor(0, 0, 0),
];

/// Writes the plots into `dir`, and returns their titles and file names.
pub fn write_all(results: &Results, dir: &Path) -> Result<Vec<(&'static str, &'static str)>> {
    let mut written = Vec::new();
    let mut write = |title, file, draw: &dyn Fn(&Area) -> Result<()>| -> Result<()> {
        let path = dir.join(file);
        let page = SVGBackend::new(&path, SIZE).into_drawing_area();
        page.fill(&WHITE)?;
        let (plot, side) = page.titled(title, (FONT, 22))?.split_horizontally(SIZE.0 - 150);
        legend(&side, results)?;
        draw(&plot)?;
        written.push((title, file));
        Ok(page.present()?)
    };
    if !results.cells.is_empty() {
        write("Throughput over stock, with 95% intervals", "throughput.svg", &|area| {
            throughput(area, &results.cells)
        })?;
    }
    if !results.sweep.is_empty() {
        write("Time per query by partition count", "time.svg", &|area| {
            sweep(area, &results.sweep, "milliseconds", |runs| 1000.0 / median(&runs.tps))
        })?;
        write("Page faults per query by partition count", "faults.svg", &|area| {
            sweep(area, &results.sweep, "faults (1 or fewer shown as 1)", |runs| {
                median(&runs.faults_per_transaction).max(1.0)
            })
        })?;
    }
    Ok(written)
}

fn color(server: usize) -> RGBColor {
    COLORS[server % COLORS.len()]
}

fn legend(area: &Area, results: &Results) -> Result<()> {
    for (index, server) in results.servers.iter().enumerate() {
        let y = 30 + 24 * index as i32;
        area.draw(&Rectangle::new([(5, y), (19, y + 14)], color(index).filled()))?;
        area.draw(&Text::new(server.name.clone(), (25, y + 1), (FONT, 16)))?;
    }
    Ok(())
}

/// A group of bars for each cell, centred on the cell's index.
fn throughput(area: &Area, cells: &[Cell]) -> Result<()> {
    let ratio =
        |runs: &Runs| runs.ratio_to_stock.unwrap_or(Ratio { mean: 1.0, low: 1.0, high: 1.0 });
    // An interval from a few rounds can be vast, so it is cut off before it flattens the bars.
    let highest = |value: fn(Ratio) -> f64| {
        cells.iter().flat_map(|cell| &cell.runs).map(|runs| value(ratio(runs))).fold(1.0, f64::max)
    };
    let top = highest(|ratio| ratio.high).min(1.5 * highest(|ratio| ratio.mean));
    let mut chart = ChartBuilder::on(area)
        .margin(12)
        .x_label_area_size(45)
        .y_label_area_size(50)
        .build_cartesian_2d(-0.5..cells.len() as f64 - 0.5, 0.0..top * 1.05)?;
    let label = |x: &f64| match cells.get(x.round() as usize) {
        Some(cell) if (x - x.round()).abs() < 0.01 => match &cell.workload {
            Some(name) => format!("{name:.7} {:.1}", cell.mode.name()),
            None => format!("{}, {}", cell.mode.name(), cell.clients),
        },
        _ => String::new(),
    };
    let mut mesh = chart.configure_mesh();
    mesh.disable_x_mesh()
        .max_light_lines(0)
        .label_style((FONT, 15))
        .x_labels(cells.len())
        .x_label_formatter(&label);
    let by_workload = cells[0].workload.is_some();
    mesh.x_desc(if by_workload { "workload, simple or prepared" } else { "query mode, clients" })
        .y_desc("times stock")
        .draw()?;

    for (position, cell) in cells.iter().enumerate() {
        let width = 0.8 / cell.runs.len() as f64;
        for (server, runs) in cell.runs.iter().enumerate() {
            let (left, Ratio { mean, low, high }) =
                (position as f64 - 0.4 + width * server as f64, ratio(runs));
            chart.draw_series([Rectangle::new(
                [(left, 0.0), (left + width, mean)],
                color(server).filled(),
            )])?;
            chart.draw_series([PathElement::new(
                [low, high].map(|y| (left + width / 2.0, y.min(top * 1.05))),
                BLACK,
            )])?;
        }
    }
    Ok(())
}

/// A log-log panel for each mode, with a line for each server.
fn sweep(area: &Area, cells: &[Cell], unit: &str, value: fn(&Runs) -> f64) -> Result<()> {
    let partitions = |cell: &Cell| f64::from(cell.partitions.unwrap_or(1));
    let span = |values: Vec<f64>| {
        (values.iter().copied().fold(f64::MAX, f64::min) / 1.3
            ..values.iter().copied().fold(0.0, f64::max) * 1.3)
            .log_scale()
    };
    for (panel, mode) in area.split_evenly((1, 2)).iter().zip(Mode::ALL) {
        let mut chart = ChartBuilder::on(panel)
            .caption(mode.name(), (FONT, 17))
            .margin(12)
            .x_label_area_size(45)
            .y_label_area_size(60)
            .build_cartesian_2d(
                span(cells.iter().map(partitions).collect()),
                span(cells.iter().flat_map(|cell| &cell.runs).map(value).collect()),
            )?;
        let plain = |number: &f64| format!("{}", (number * 1000.0).round() / 1000.0);
        let mut mesh = chart.configure_mesh();
        mesh.max_light_lines(0)
            .label_style((FONT, 15))
            .x_label_formatter(&plain)
            .y_label_formatter(&plain);
        mesh.x_desc("partitions").y_desc(unit).draw()?;

        // In reverse, so that stock and the patched server are drawn on top.
        for server in (0..cells[0].runs.len()).rev() {
            let points = cells
                .iter()
                .filter(|cell| cell.mode == mode)
                .map(|cell| (partitions(cell), value(&cell.runs[server])));
            chart.draw_series(
                LineSeries::new(points, color(server).filled().stroke_width(2)).point_size(3),
            )?;
        }
    }
    Ok(())
}
