export type Networking = {
	type: string;
	allowed_hosts?: string[];
	allow_package_managers?: boolean;
	allow_mcp_servers?: boolean;
	ask_unlisted?: boolean;
};

export interface Environment {
	id: string;
	name: string;
	description: string | null;
	/** One that is self_hosted has no networking. */
	config: { type: "cloud" | "self_hosted"; networking?: Networking };
	metadata: Record<string, string>;
	created_at: string;
	updated_at: string;
	archived_at: string | null;
}

export const placeLabels = { cloud: "On this server", self_hosted: "On your own workers" };
