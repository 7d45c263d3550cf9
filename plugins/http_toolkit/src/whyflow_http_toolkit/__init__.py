"""HTTP steps, connections and OpenAPI toolkits for whyflow."""
