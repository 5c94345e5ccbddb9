//! One attribute at one hour, in whichever form is cheapest to keep.

use crate::{grid::Window, making::grib};

/// The kept window of a map.
pub(super) enum Field {
    /// An hour that the input lacks.
    Missing,
    Packed(grib::Field),
    Values {
        columns: usize,
        values: Vec<f32>,
    },
}

impl Field {
    /// False if its form rules out negative values, which saves looking for them.
    pub(super) fn may_be_negative(&self) -> bool {
        !matches!(self, Self::Packed(field) if !field.may_be_negative())
    }

    /// Writes the values of a part of the window, row by row.
    pub(super) fn unpack(&self, part: &Window, out: &mut [f64]) {
        match self {
            Self::Missing => out.fill(f64::NAN),
            Self::Packed(field) => field.unpack(part, out),
            Self::Values { columns, values } => {
                for (y, row) in part.y.clone().zip(out.chunks_mut(part.x.len())) {
                    for (out, &value) in row.iter_mut().zip(&values[y * columns..][part.x.clone()])
                    {
                        *out = value.into();
                    }
                }
            }
        }
    }
}
