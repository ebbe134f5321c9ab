//! What was popped, in the shapes of the replies.

use thalweg::collections::Popped;

use crate::resp::Encoder;

/// The elements with no header, each followed by its score if it has one.
pub fn flat(out: &mut Encoder, popped: &Popped) {
    for (place, element) in popped.elements.iter().enumerate() {
        out.bulk(element);
        if let Some(score) = popped.scores.get(place) {
            out.double(*score);
        }
    }
}

/// How many values [`flat`] writes.
pub fn flat_len(popped: &Popped) -> usize {
    popped.elements.len() + popped.scores.len()
}

/// An array of a list's elements, or of pairs of a member and its score.
pub fn nested(out: &mut Encoder, popped: &Popped) {
    if popped.scores.is_empty() {
        return out.bulks(popped.elements.iter());
    }
    out.array(popped.elements.len());
    for (member, score) in popped.elements.iter().zip(&popped.scores) {
        out.array(2);
        out.bulk(member);
        out.double(*score);
    }
}
