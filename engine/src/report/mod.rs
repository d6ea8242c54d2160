//! A summary as SARIF, JUnit and HTML.
