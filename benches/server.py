"""nginx on loopback, at the rate that each request names."""

import contextlib
import os
import socket
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path


@contextlib.contextmanager
def serving(root: Path) -> Iterator[str]:
    """Yields a URL. Under URL/N/ it serves `root` at N bytes a second for each connection."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
    (root / "nginx.conf").write_text(f"""
        daemon off; master_process off; pid nginx.pid; events {{}}
        http {{
            access_log off; sendfile on; sendfile_max_chunk 1m;
            {" ".join(f"{name}_temp_path nginx-temp;" for name in temporary)}
            server {{
                listen 127.0.0.1:{port};
                location ~ ^/(?<rate>[0-9]+)/(?<file>.*)$ {{
                    limit_rate $rate; alias "{root}/$file";
                }}
            }}
        }}""")
    words = ["nginx", "-p", str(root), "-c", "nginx.conf", "-e", "stderr"]
    with subprocess.Popen(words, env={"PATH": f"{os.environ['PATH']}:/usr/sbin"}) as nginx:
        time.sleep(0.5)
        try:
            yield f"http://127.0.0.1:{port}"
        finally:
            nginx.kill()
