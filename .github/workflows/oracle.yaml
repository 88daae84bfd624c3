name: Real Oracle
on:
  workflow_dispatch:
  schedule:
    - cron: "17 3 * * 1"
permissions:
  contents: read
jobs:
  oracle-free:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v5
      # A service container would start before the checkout, and so without the script.
      - name: Start Oracle Free
        run: |
          password=P$(openssl rand -hex 12)
          echo "::add-mask::$password"
          echo "ORACLE_ADMIN_PASSWORD=$password" >>"$GITHUB_ENV"
          docker run --detach --name oracle --publish 127.0.0.1:1521:1521 --env ORACLE_PASSWORD="$password" \
            --volume "$PWD/deploy/oracle/free.sql:/container-entrypoint-initdb.d/free.sql:ro" gvenzl/oracle-free:23-faststart
      - name: Install Oracle's client
        run: |
          sudo apt-get update && sudo apt-get install --yes libaio1t64
          curl --fail --location --output "$RUNNER_TEMP/client.zip" \
            https://download.oracle.com/otn_software/linux/instantclient/instantclient-basic-linuxx64.zip
          unzip -q "$RUNNER_TEMP/client.zip" -d "$RUNNER_TEMP/client"
          client=$(echo "$RUNNER_TEMP"/client/instantclient_*)
          ln -s /usr/lib/x86_64-linux-gnu/libaio.so.1t64 "$client/libaio.so.1"
          echo "LD_LIBRARY_PATH=$client" >>"$GITHUB_ENV"
      - uses: dtolnay/rust-toolchain@1.95.0
      - uses: Swatinem/rust-cache@v2
      - run: cargo test --locked --test oracle --no-run
      - name: Wait for the database
        timeout-minutes: 15
        run: until docker logs oracle 2>&1 | grep 'DATABASE IS READY TO USE'; do sleep 5; done
      - name: Run the suite
        shell: bash
        env:
          ORACLE_CONNECT: 127.0.0.1:1521/FREE
        run: cargo test --locked --test oracle -- --test-threads 1 2>&1 | tee suite.log
      - name: Report
        if: always()
        run: |
          docker logs --tail 200 oracle
          { echo '```'; cat suite.log; echo '```'; } >>"$GITHUB_STEP_SUMMARY"
