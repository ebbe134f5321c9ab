//! The longest common subsequence of two strings.

/// Bytes that are adjacent in both strings, and in their common subsequence.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct CommonRun {
    /// Where it starts in the first string.
    pub first: usize,
    /// Where it starts in the second.
    pub second: usize,
    /// It is never 0.
    pub len: usize,
}

/// The runs of a longest common subsequence, from the last to the first. Among equally long
/// subsequences it chooses the one that Redis does.
///
/// It takes a step and 8 bytes for each pair of a byte of `first` and 64 bytes of `second`.
pub fn common_runs(first: &[u8], second: &[u8]) -> Vec<CommonRun> {
    let table = table(first, second);
    let mut runs: Vec<CommonRun> = Vec::new();
    let (mut first_len, mut second_len) = (first.len(), second.len());
    while let (Some(i), Some(j)) = (first_len.checked_sub(1), second_len.checked_sub(1)) {
        if first[i] == second[j] {
            let extended = runs.pop_if(|run| (run.first, run.second) == (first_len, second_len));
            runs.push(CommonRun {
                first: i,
                second: j,
                len: 1 + extended.map_or(0, |run| run.len),
            });
            (first_len, second_len) = (i, j);
        } else if table[j / 64 * first.len() + i] >> (j % 64) & 1 == 0 {
            first_len = i;
        } else {
            second_len = j;
        }
    }
    runs
}

/// The usual table of lengths, kept as the differences between its columns so that one addition
/// fills 64 cells. The bit for `(i, j)` is set if `first[..=i]` has as long a subsequence in common
/// with `second[..j]` as with `second[..=j]`.
fn table(first: &[u8], second: &[u8]) -> Vec<u64> {
    let mut table = Vec::with_capacity(first.len() * second.len().div_ceil(64));
    let mut carries = vec![false; first.len()];
    for columns in second.chunks(64) {
        let mut places = [0u64; 256];
        for (column, &byte) in columns.iter().enumerate() {
            places[usize::from(byte)] |= 1 << column;
        }
        let mut row = u64::MAX;
        for (&byte, carry) in first.iter().zip(&mut carries) {
            let matches = places[usize::from(byte)];
            let sum;
            (sum, *carry) = row.carrying_add(row & matches, *carry);
            row = sum | (row & !matches);
            table.push(row);
        }
    }
    table
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{Rng, SeedableRng};

    use super::*;

    /// The matched places, from the last to the first, by way of the whole table of lengths.
    fn by_textbook(first: &[u8], second: &[u8]) -> Vec<(usize, usize)> {
        let mut lengths = vec![vec![0; second.len() + 1]; first.len() + 1];
        for (i, a) in first.iter().enumerate() {
            for (j, b) in second.iter().enumerate() {
                lengths[i + 1][j + 1] = if a == b {
                    lengths[i][j] + 1
                } else {
                    lengths[i][j + 1].max(lengths[i + 1][j])
                };
            }
        }
        let (mut i, mut j, mut places) = (first.len(), second.len(), Vec::new());
        while i > 0 && j > 0 {
            if first[i - 1] == second[j - 1] {
                (i, j) = (i - 1, j - 1);
                places.push((i, j));
            } else if lengths[i - 1][j] > lengths[i][j - 1] {
                i -= 1;
            } else {
                j -= 1;
            }
        }
        places
    }

    #[test]
    fn it_agrees_with_the_whole_table() {
        let mut rng = StdRng::seed_from_u64(1);
        for _ in 0..200 {
            let letters = rng.random_range(1..40);
            let [first, second]: [Vec<u8>; 2] = [(); 2].map(|()| {
                (0..rng.random_range(0..200)).map(|_| rng.random_range(0..letters)).collect()
            });
            let places = common_runs(&first, &second).into_iter().flat_map(|run| {
                (0..run.len).rev().map(move |offset| (run.first + offset, run.second + offset))
            });
            assert_eq!(Vec::from_iter(places), by_textbook(&first, &second));
        }
    }
}
