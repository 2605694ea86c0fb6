//! Provides the HTML that a finding's page and a campaign's page share.

const COMMON_STYLE: &str = include_str!("html.css");

/// Escapes text for use in an element or a quoted attribute, in HTML or any XML.
pub fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

/// Wraps `html` in a page whose security policy forbids loading anything else.
pub fn document(title: &str, style: &str, html: &str) -> String {
    let title = escape(title);
    format!(
        "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n\
         <title>{title}</title>\n<style>\n{COMMON_STYLE}{style}</style>\n<h1>{title}</h1>\n{html}</html>\n"
    )
}

pub fn section(heading: &str, html: &str) -> String {
    format!("<h2>{}</h2>\n{html}", escape(heading))
}

pub fn code(text: &str) -> String {
    format!("<pre>{}</pre>", escape(text))
}
