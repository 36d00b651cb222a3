; grammar: yaml.language

(block_mapping_pair key: (_) @entry.key) @entry
(flow_pair key: (_) @entry.key) @entry
