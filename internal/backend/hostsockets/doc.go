// Package hostsockets keeps a sandbox from the host's Unix sockets where Landlock cannot.
package hostsockets
