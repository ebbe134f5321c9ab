//! The RESP decoder finds the same requests however the bytes arrive, and keeps to its limits.

#![no_main]

use thalweg_server::resp::{Decoder, ProtocolError, RequestLimits};

const ROOMY: RequestLimits = RequestLimits {
    argument_bytes: 512 << 20,
    arguments: i32::MAX as usize,
    inline_bytes: 64 << 10,
    request_bytes: 1 << 30,
};

const TIGHT: RequestLimits =
    RequestLimits { argument_bytes: 24, arguments: 6, inline_bytes: 24, request_bytes: 96 };

type Request = Vec<Vec<u8>>;

fn decode(
    input: &[u8],
    step: usize,
    limits: &RequestLimits,
) -> (Vec<Request>, Option<ProtocolError>) {
    let (mut decoder, mut buffer, mut requests) = (Decoder::default(), Vec::new(), Vec::new());
    for arrived in input.chunks(step) {
        buffer.extend_from_slice(arrived);
        loop {
            match decoder.decode(&buffer, limits) {
                Ok(true) => {}
                Ok(false) => break,
                Err(error) => return (requests, Some(error)),
            }
            requests.push(decoder.args(&buffer).iter().map(<[u8]>::to_vec).collect());
            buffer.drain(..decoder.finish());
        }
    }
    (requests, None)
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&step, input)) = input.split_first() else {
        return;
    };
    let step = usize::from(step % 16) + 1;
    assert_eq!(decode(input, step, &ROOMY), decode(input, usize::MAX, &ROOMY));
    for request in decode(input, step, &TIGHT).0 {
        assert!(request.iter().all(|it| it.len() <= TIGHT.argument_bytes));
        assert!(request.iter().map(Vec::len).sum::<usize>() <= TIGHT.request_bytes);
    }
});
