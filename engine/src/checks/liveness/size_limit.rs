//! A server may turn a very large request down by any means short of crashing.

use crate::checks::Case;
use crate::model::violation::{Check, Severity, Violation};

const LARGE_REQUEST_BYTES: usize = 1 << 20;

/// A low `hang`, common to all tools, for a very large request that ends in silence or an orderly exit.
pub fn size_limit(case: &Case, index: usize) -> Option<Violation> {
    let bytes = case.trace.exchanges.get(index)?.sent_bytes;
    (bytes > LARGE_REQUEST_BYTES).then(|| {
        let message = "a request over 1 MiB is dropped or ends the connection, without an error";
        let violation = Violation::new(Check::Hang, index, case.subject(index), "size limit", message);
        let violation =
            violation.with_details(format!("the request had {bytes} bytes")).with_severity(Severity::Low);
        Violation { reducible: false, ..violation.for_all_tools() }
    })
}
