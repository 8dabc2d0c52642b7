# Before the first start, make the administrator's password:
#   mkdir -m 700 secrets && openssl rand -hex 16 >secrets/password && chmod 644 secrets/password
services:
  warren:
    build: .
    image: warren
    environment:
      WARREN_DEFAULT_USER: admin
      WARREN_DEFAULT_PASS_FILE: /run/secrets/password
    secrets:
      - password
    ports:
      - 127.0.0.1:5672:5672 # AMQP
      - 127.0.0.1:15672:15672 # HTTP and the web UI
    volumes:
      - data:/var/lib/warren
    read_only: true
    cap_drop:
      - ALL
    security_opt:
      - no-new-privileges:true
    ulimits:
      nofile: 65536
    stop_grace_period: 30s
    restart: unless-stopped

volumes:
  data:

secrets:
  password:
    file: ./secrets/password
