//! Divides a rectangle by weights into parts that are nearly square (Bruls, Huizing and van Wijk's method).
//!
//! Parts are laid in a strip along the shorter side for as long as that makes the strip's worst part squarer.

#[derive(Clone, Copy)]
pub(super) struct Rectangle {
    pub x: f64,
    pub y: f64,
    pub width: f64,
    pub height: f64,
}

impl Rectangle {
    pub fn area(self) -> f64 {
        self.width * self.height
    }

    fn transposed(self) -> Self {
        Self { x: self.y, y: self.x, width: self.height, height: self.width }
    }
}

/// Of the least square part of a strip along `side`.
fn worst_ratio(areas: &[f64], side: f64) -> f64 {
    let thickness = areas.iter().sum::<f64>() / side;
    let ratios = areas.iter().map(|area| area / (thickness * thickness));
    ratios.map(|ratio| ratio.max(1.0 / ratio)).fold(1.0, f64::max)
}

/// One part for each weight, in their order. Weights must be positive, and are best given largest first.
pub(super) fn squarify(weights: &[f64], whole: Rectangle) -> Vec<Rectangle> {
    let scale = whole.area() / weights.iter().sum::<f64>();
    let areas: Vec<f64> = weights.iter().map(|weight| weight * scale).collect();
    let (mut parts, mut free) = (Vec::new(), whole);
    while parts.len() < areas.len() {
        let rest = &areas[parts.len()..];
        let is_tall = free.height > free.width;
        let turn = |rectangle: Rectangle| if is_tall { rectangle.transposed() } else { rectangle };
        let wide = turn(free);
        let ratio = |count: usize| worst_ratio(&rest[..count], wide.height);
        let count = (1..rest.len()).find(|&count| ratio(count + 1) > ratio(count)).unwrap_or(rest.len());
        let width = rest[..count].iter().sum::<f64>() / wide.height;
        let mut y = wide.y;
        for area in &rest[..count] {
            parts.push(turn(Rectangle { x: wide.x, y, width, height: area / width }));
            y += area / width;
        }
        free = turn(Rectangle { x: wide.x + width, width: wide.width - width, ..wide });
    }
    parts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_have_their_share_and_do_not_overlap() {
        let weights = [6.0, 6.0, 4.0, 3.0, 2.0, 2.0, 1.0];
        let parts = squarify(&weights, Rectangle { x: 0.0, y: 0.0, width: 6.0, height: 4.0 });
        for (index, (part, weight)) in parts.iter().zip(weights).enumerate() {
            assert!((part.area() - weight).abs() < 1e-9);
            assert!(part.x + part.width < 6.001 && part.y + part.height < 4.001);
            assert!(part.width < 3.0 * part.height && part.height < 3.0 * part.width);
            for earlier in &parts[..index] {
                assert!(earlier.x + earlier.width < part.x + 1e-9 || earlier.y + earlier.height < part.y + 1e-9);
            }
        }
    }
}
