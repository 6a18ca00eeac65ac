//! Writes a container's HELP from the rows of its subcommands.

use ruvio_shared::resp::Reply;

use super::table;

pub(super) fn help(container_name: &str, reply: &mut Reply) {
    let container = table::find(container_name.as_bytes()).expect("the container has a row");
    let served = || container.subcommands.iter().filter(|sub| sub.is_served());
    reply.array(1 + 2 * served().count());
    reply.status(&format!("{} <subcommand> takes one of these:", container.name.to_uppercase()));
    for sub in served() {
        let name = sub.name[container.name.len() + 1..].to_uppercase();
        reply.status(format!("{name} {}", sub.usage).trim_end());
        reply.status(&format!("    {}", sub.summary));
    }
}
