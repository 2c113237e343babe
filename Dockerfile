# Any image with Python 3.11 or later as `python`, and pip 22.3 or later.
ARG BASE=python:3.11-slim

FROM $BASE AS build
WORKDIR /build
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY src src
RUN python -m venv --without-pip /opt/podplace
RUN python -m pip --python /opt/podplace/bin/python install --constraint constraints.txt .

FROM $BASE
COPY --from=build /opt/podplace /opt/podplace
ENV PATH=/opt/podplace/bin:$PATH
# A number, so that the kubelet can tell that it is not root. Any other user works as well.
USER 65532:65532
EXPOSE 8443
ENTRYPOINT ["podplace"]
CMD ["serve"]
