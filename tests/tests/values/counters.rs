//! Numbers in strings.

use crate::support::{check_events, check_replies};

#[test]
fn integers_stay_within_64_bits() {
    check_replies(
        r#"
        INCR n => 1
        DECRBY n 11 => -10
        INCRBY n -9223372036854775798 => -9223372036854775808
        DECR n => -ERR increment or decrement would overflow
        GET n => "-9223372036854775808"
        DECRBY n -9223372036854775808 => -ERR decrement would overflow
        INCRBY n 1.0 => -ERR value is not an integer or out of range
        MSET a 01 b +1 c -0 d '' e 9223372036854775808
        INCR a => -ERR value is not an integer or out of range
        INCR b => -ERR value is not an integer or out of range
        INCR c => -ERR value is not an integer or out of range
        INCR d => -ERR value is not an integer or out of range
        DECR e => -ERR value is not an integer or out of range
        "#,
    );
}

#[test]
fn floats_have_the_digits_of_a_long_double() {
    check_replies(
        r#"
        INCRBYFLOAT n 0.1 => "0.1"
        INCRBYFLOAT n 0.2 => "0.3"
        INCRBYFLOAT n 1000.1 => "1000.39999999999999997"
        INCRBYFLOAT big 1e30 => "1000000000000000000024696061952"
        INCRBYFLOAT whole 0x1p4 => "16"
        INCR whole => 17
        INCRBYFLOAT n nan => -ERR value is not a valid float
        INCRBYFLOAT none inf => -ERR increment would produce NaN or Infinity
        EXISTS none => 0
        MSET text abc huge 1e4932
        INCRBYFLOAT text 1 => -ERR value is not a valid float
        INCRBYFLOAT huge 1e4932 => -ERR increment would produce NaN or Infinity
        "#,
    );
}

#[test]
fn increx_keeps_within_its_bounds() {
    check_replies(
        r#"
        INCREX n LBOUND 5 => [0, 0]
        EXISTS n => 0
        INCREX n LBOUND 5 SATURATE => [5, 5]
        INCREX n BYINT 3 UBOUND 7 EX 100 => [5, 0]
        TTL n => -1
        INCREX n BYINT 3 UBOUND 7 SATURATE EXAT 9000000000 ENX => [7, 2]
        INCREX n PXAT 1 ENX => [8, 1]
        INCREX n BYINT 9223372036854775807 => [8, 0]
        INCREX n BYINT 9223372036854775807 SATURATE => [9223372036854775807, 9223372036854775799]
        EXPIRETIME n => 9000000000
        INCREX n UBOUND -5 SATURATE => -ERR applied increment would overflow
        INCREX n BYINT 0 PERSIST => [9223372036854775807, 0]
        TTL n => -1
        INCREX n BYINT -7 PXAT 1 => [9223372036854775800, -7]
        EXISTS n => 0
        INCREX f BYFLOAT 0.5 => ["0.5", "0.5"] | [double(0.5), double(0.5)]
        INCREX f BYFLOAT -9 LBOUND -1.25 SATURATE => ["-1.25", "-1.75"] | [double(-1.25), double(-1.75)]
        INCREX f => -ERR value is not an integer or out of range
        INCREX f BYFLOAT 1 LBOUND inf UBOUND inf SATURATE => -ERR applied increment would be Infinity
        SET f inf
        INCREX f BYFLOAT 1 => -ERR value cannot be Infinity
        INCREX n BYFLOAT inf => -ERR BYFLOAT increment cannot be Infinity
        INCREX n BYINT x bad => -ERR Increment is not an integer or out of range
        INCREX n UBOUND x BYFLOAT 1 => -ERR UBOUND is not a valid float
        INCREX n LBOUND 2 UBOUND 1 => -ERR LBOUND can't be greater than UBOUND
        INCREX n ENX => -ERR ENX flag requires an expiration
        INCREX n ENX PERSIST => -ERR syntax error
        INCREX n EX 1 EX 1 => -ERR syntax error
        INCREX n EX 0 => -ERR invalid expire time in 'increx' command
        "#,
    );
}

#[test]
fn increments_raise_their_events() {
    check_events(
        "
        DECR n => new n, incrby n
        INCREX n EX 1000 => incrby n, expire n
        INCRBYFLOAT n 1 => incrbyfloat n
        INCREX n EX 1000 ENX => incrby n
        INCREX n UBOUND 0 PERSIST =>
        INCREX n BYFLOAT 1 PERSIST => incrbyfloat n, persist n
        INCREX n PXAT 1 => del n
        INCREX n PXAT 1 =>
        ",
    );
}
