//! Requests that grow with a size.
//!
//! | In a template | Stands for |
//! |---|---|
//! | `#` | a number from 1 to the size |
//! | `[words]` | the words, many times over in a wide request and once in any other |
//! | `%` | how many times that is |
//! | `<text>` | the text 1,000 times |
//! | `{text}` | the text many times in a wide request or a lone one, and once in any other |

use thalweg_tests::encode_command;

/// One request, in which each list and each text is four times the size.
pub fn widened(template: &str, size: usize) -> Vec<u8> {
    let times = 4 * size;
    let numbered = |words: &str, at: usize| words.replace('#', &(1 + at % size).to_string()) + " ";
    let line =
        expand(template, ['[', ']'], |words| (0..times).map(|at| numbered(words, at)).collect());
    encode(&line.replace('#', &size.to_string()).replace('%', &times.to_string()), times)
}

/// `count` requests, numbered from 1, in which each list has one item.
pub fn repeated(template: &str, count: usize, size: usize) -> Vec<u8> {
    let line = template.replace(['[', ']'], "").replace('%', "1");
    let times = if count == 1 { 4 * size } else { 1 };
    let request = |number: usize| encode(&line.replace('#', &number.to_string()), times);
    (1..=count).map(request).collect::<Vec<_>>().concat()
}

fn encode(line: &str, times: usize) -> Vec<u8> {
    let line = expand(line, ['<', '>'], |text| text.repeat(1000));
    let line = expand(&line, ['{', '}'], |text| text.repeat(times));
    // Unlike `split_whitespace`, this does not decode each character, which is slow in a debug build.
    encode_command(&Vec::from_iter(line.split(' ').filter(|word| !word.is_empty())))
}

fn expand(mut template: &str, [open, close]: [char; 2], with: impl Fn(&str) -> String) -> String {
    let mut line = String::new();
    while let Some((before, rest)) = template.split_once(open) {
        let (inside, after) = rest.split_once(close).unwrap();
        line += &[before, &with(inside)].concat();
        template = after;
    }
    line + template
}
